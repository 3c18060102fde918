// The findings, the choice of pool and measure, and what holds the parts together.

const SUSPECTS = "Early blocks that outlived their window, at sites where that happened again and again.";

const subjectOf = (pool) => `${pool.name} of ${pool.process}`;

function verdictOn(pool) {
	if (pool.bytes[LEAKED])
		return `${pool.sampling ? "about " : ""}${bytes(pool.bytes[LEAKED])} ${pool.caveats.length ? "may have leaked" : "looks leaked"}`;
	return endedEmpty(pool) ? "mostly freed by the end" : "no leak found";
}

class Memory {
	constructor() {
		this.timeline = new Timeline();
		this.flame = new Flame();
		this.map = new AddressMap();

		const cards = $("pools").selectAll("button").data(data.pools).join("button")
			.on("click", (pool) => this.show(pool));
		cards.append("strong").text((pool) => pool.name);
		cards.append("span").attr("class", "quiet").text((pool) => pool.process);
		cards.append("span").text((pool) => `${estimate(pool.bytes[LIVE], pool.live_error)} live, peak ${pool.sampling ? "~" : ""}${bytes(pool.peak_bytes)}`);
		cards.append("span").attr("class", (pool) => (pool.bytes[LEAKED] ? "bad" : "quiet"))
			.text(verdictOn);
		$("pools-note").text(sentences(
			data.pools.length > 1 && "Pools may lie inside one another: do not add them up.",
			data.pool_count > data.pools.length &&
				`These are the first ${data.pools.length} of ${count(data.pool_count)}; \`tideline report --json\` has them all.`));
		this.show(data.pools[0]);
	}

	show(pool) {
		this.pool = pool;
		$("pools").selectAll("button").attr("aria-pressed", (each) => each === pool)
			.filter((each) => each === pool).each(function () {
				this.parentNode.scrollLeft = this.offsetLeft - innerWidth / 2;
			});
		d3.selectAll(".subject").text(subjectOf(pool));
		drawWarnings($("caveats"), [...pool.caveats, ...(pool.sampling ?
			[`${pool.sampling} It peaked at ${estimate(pool.peak_bytes, pool.peak_error)}.`] : [])]);
		this.timeline.show(pool);
		this.measureBy([LEAKED, endedEmpty(pool) ? AT_PEAK : LIVE].find((measure) => pool.bytes[measure]) ?? ALLOCATED);
		this.map.show(pool);
		drawSteps(pool);
	}

	showNeighbour(direction) {
		this.show(data.pools.at((data.pools.indexOf(this.pool) + direction) % data.pools.length));
	}

	measureBy(measure) {
		const { pool } = this;
		drawChoice($("measures"), MEASURES.map(({ name }, index) => `${name} ${bytes(pool.bytes[index])}`),
			measure, (index) => this.measureBy(index));
		$("measure-note").text(sentences(measure === LEAKED && pool.judged_by_windows ? SUSPECTS : MEASURES[measure].note, pool.meaning,
			!pool.has_all_blocks && "Tracing began while the process ran: earlier blocks are not counted."));
		drawSites(pool, measure);
		this.flame.show(pool, measure);
	}
}

function drawFindings(memory) {
	$("findings").selectAll("li").data(data.findings).join("li").each(function (finding) {
		const pool = data.pools.filter((each) => finding.includes(subjectOf(each)))
			.sort((a, b) => b.name.length - a.name.length)[0];
		if (!pool)
			return this.append(finding);
		const subject = subjectOf(pool), at = finding.indexOf(subject);
		this.append(finding.slice(0, at));
		d3.select(this).append("button").attr("class", "link").text(subject).on("click", () => {
			memory.show(pool);
			$("memory").node().scrollIntoView();
		});
		this.append(finding.slice(at + subject.length));
	});
	drawWarnings($("notices"), data.notices.filter((notice) => !notice.io)
		.map(({ pid, text }) => (pid ? `pid ${pid}: ${text}` : text)));
}

function setDark(dark) {
	document.documentElement.dataset.theme = dark ? "dark" : "light";
}

function start() {
	const prefersDark = matchMedia("(prefers-color-scheme: dark)");
	const switchTheme = () => setDark(document.documentElement.dataset.theme !== "dark");
	const began = d3.utcFormat("%Y-%m-%d %H:%M:%S UTC")(data.start_unix_ms);

	setDark(prefersDark.matches);
	prefersDark.addEventListener("change", ({ matches }) => setDark(matches));
	$("theme").on("click", switchTheme);
	document.title = `tideline: ${data.pools[0]?.process ?? data.host ?? "report"}`;
	$("about").text(`${duration(data.end_ns - data.start_ns)} on ${data.host ?? "an unknown host"}, from ${began}; ${countOf(data.events, "event")}`);
	$("text").text(data.text);
	$("memory").attr("hidden", data.pools.length ? null : "");

	const memory = data.pools.length ? new Memory() : null, disks = new DiskLatency();
	drawFindings(memory);
	onKeys(d3.select(document.body), {
		t: switchTheme,
		...(memory && {
			"[": () => memory.showNeighbour(-1),
			"]": () => memory.showNeighbour(1),
			"/": () => $("search").node().select(),
			...Object.fromEntries(MEASURES.map((_, index) => [index + 1, () => memory.measureBy(index)])),
		}),
	});
	addEventListener("resize", () => {
		memory?.timeline.show(memory.pool);
		disks.show();
	});
}

start();
