// What the page's parts share. They are joined into one module, in the order that web.mk gives.
// They only draw: user/output/html*.c works out the figures. Text from a capture goes into the
// document as text, never as markup.

const data = JSON.parse(document.getElementById("data").textContent);
const $ = (id) => d3.select(document.getElementById(id));

// In the order of enum html_measure.
const MEASURES = [
	{ name: "Leaked", note: "Held by sites that kept growing, or left behind by steps and never freed." },
	{ name: "Live", note: "Allocated, and not freed by the end." },
	{ name: "At peak", note: "Live at the moment when the pool was largest." },
	{ name: "Allocated", note: "Every allocation, freed or not." },
];
const LEAKED = 0, LIVE = 1, AT_PEAK = 2, ALLOCATED = 3;

// A rolling capture starts where the one before it ended.
const WHOLE_SPAN = [data.start_ns, Math.max(data.end_ns, data.start_ns + 1)];

// Many programs free everything on their way out, and then the end tells nothing.
const endedEmpty = (pool) => pool.bytes[LIVE] < pool.bytes[AT_PEAK] / 10;

const SIZES = [["B", 1], ["KiB", 2 ** 10], ["MiB", 2 ** 20], ["GiB", 2 ** 30], ["TiB", 2 ** 40]];
const TIMES = [["ns", 1], ["us", 1e3], ["ms", 1e6], ["s", 1e9], ["min", 60e9], ["h", 3600e9]];

function unitFor(value, units) {
	return units.findLast(([, scale]) => Math.abs(value) >= scale * 0.9995) ?? units[0];
}

// As the text report writes them.
function withUnit(value, units) {
	if (value == null)
		return "-";
	const [name, scale] = unitFor(value, units), size = Math.abs(value / scale);
	const decimals = scale === 1 || size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2;
	return `${(value / scale).toFixed(decimals)} ${name}`;
}

const bytes = (value) => withUnit(value, SIZES);
const duration = (ns) => withUnit(ns, TIMES);
const count = d3.format(",");
const countOf = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
const percent = (share) => (share > 0 && share < 0.01 ? "<1%" : d3.format(".0%")(share));
const sentences = (...parts) => parts.filter(Boolean).join(" ");
// A page that opens in the background may have no size yet.
const widthOf = (selection) => Math.max(selection.node().getBoundingClientRect().width, 300);

function inGroupsOf(size, flat) {
	return d3.range(0, flat.length, size).map((at) => flat.slice(at, at + size));
}

// Ticks at round numbers of the unit that suits the scale's upper end.
function unitAxis(makeAxis, scale, units, ticks) {
	const [low, high] = scale.domain(), [name, unit] = unitFor(high / 4, units);
	const inUnits = d3.scaleLinear().domain([low / unit, high / unit]);
	const format = inUnits.tickFormat(ticks);
	return makeAxis(scale)
		.tickValues(inUnits.ticks(ticks).map((tick) => tick * unit))
		.tickFormat((tick) => `${format(tick / unit)} ${name}`)
		.tickPadding(6);
}

function withTip(selection, textOf) {
	selection
		.on("mousemove.tip", function (datum) {
			const tip = $("tip").text(textOf.call(this, datum)).attr("hidden", null);
			const { clientX, clientY } = d3.event, box = tip.node().getBoundingClientRect();
			tip.style("left", `${Math.max(0, Math.min(clientX + 14, innerWidth - box.width - 24))}px`)
				.style("top", `${Math.min(clientY + 16, innerHeight - box.height - 4)}px`);
		})
		.on("mouseleave.tip", hideTip);
}

function hideTip() {
	$("tip").attr("hidden", "");
}

// actions maps the names of keys to functions.
function onKeys(selection, actions) {
	selection.on("keydown", () => {
		const { key, ctrlKey, metaKey, altKey, target } = d3.event;
		const typing = target.type === "search" && target !== selection.node();
		if (!Object.hasOwn(actions, key) || ctrlKey || metaKey || altKey || typing)
			return;
		d3.event.preventDefault();
		actions[key]();
	});
}

// Buttons of which one is pressed. They are kept from call to call, and so is their focus.
function drawChoice(selection, labels, chosen, choose) {
	return selection.selectAll("button").data(labels).join("button")
		.text((label) => label)
		.attr("aria-pressed", (_, index) => index === chosen)
		.on("click", (_, index) => choose(index));
}

function drawWarnings(selection, texts) {
	selection.selectAll("p").data(texts).join("p").attr("class", "warning").text((text) => text);
}

function addSwatch(selection, colour) {
	selection.append("span").attr("class", "swatch").style("background", colour);
}

function drawLegend(selection, entries) {
	const items = selection.text("").selectAll("span").data(entries).join("span");
	addSwatch(items, (entry) => entry.colour);
	items.append("span").text((entry) => entry.name);
}

// columns maps titles to functions of a row. Returns the rows.
function drawTable(table, rows, columns) {
	table.text("").append("thead").append("tr")
		.selectAll("th").data(Object.keys(columns)).join("th").text((title) => title);
	const lines = table.append("tbody").selectAll("tr").data(rows).join("tr");
	for (const cellOf of Object.values(columns))
		lines.append("td").text(cellOf);
	return lines;
}

// A listed site has one colour in the list and in the address map.
const SITE_COLOURS = ["#e15759", "#4e79a7", "#f28e2c", "#59a14f", "#af7aa1", "#3fb0ac", "#d9b526", "#9c755f"];
const siteColour = (index) => SITE_COLOURS[index] ?? "var(--other)";

const estimate = (value, error) => (error ? `${bytes(value)} +/- ${bytes(error)}` : bytes(value));
