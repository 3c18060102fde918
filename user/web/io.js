// Block I/O: a table, and for its chosen row a histogram and a heat map of device time.

class DiskLatency {
	static HEIGHT = 220;
	static LEFT = 60;

	constructor() {
		const rows = drawTable($("io"), data.io, {
			"Device": () => "",
			"By": (row) => row.owner,
			"Requests": (row) => count(row.count),
			"Bytes": (row) => bytes(row.bytes),
			"Errors": (row) => count(row.errors),
			"p50": (row) => duration(row.p50_ns),
			"p99": (row) => duration(row.p99_ns),
			"Slowest": (row) => duration(row.max_ns),
			"Queue p99": (row) => duration(row.queue_p99_ns),
		}).on("click", (row) => this.show(row));
		rows.select("td").append("button").attr("class", "link").text((row) => row.label);
		rows.select("td:nth-child(5)").classed("bad", (row) => row.errors);

		drawWarnings($("io-notices"), [
			...data.notices.filter((notice) => notice.io).map((notice) => notice.text),
			...(data.io_losses ? [`${data.io_losses}, so some requests are missing here.`] : []),
		]);
		$("io-note").text(sentences(
			!data.io.some((row) => row.traced) &&
				"No block request of the traced processes was seen: cached reads, buffered writes and network file systems make none.",
			data.io.some((row) => !row.traced) &&
				"\"all\" is the whole device, whoever used it; \"kernel\" is the part that is writeback, journals and the like.",
			data.io_row_count > data.io.length && `These are the busiest of ${count(data.io_row_count)} rows.`));
		$("io-body").attr("hidden", data.io.length ? null : "");
		this.show(data.io[0]);
	}

	show(row = this.row) {
		this.row = row;
		if (!row)
			return;
		$("io").selectAll("tbody tr").classed("chosen", (each) => each === row);
		$("histogram-title").text(`${row.label} by ${row.owner}: requests by device time`);
		$("heat-section").attr("hidden", row.heat ? null : "");
		d3.selectAll("#histogram, #heat").text("").attr("height", DiskLatency.HEIGHT);
		if (!row.count)
			return;
		const octaves = row.octaves.map((requests, power) => ({ low: 2 ** power, high: 2 ** (power + 1), requests }))
			.filter((octave) => octave.requests);
		const span = [octaves[0].low / 2, octaves.at(-1).high * 2];
		this.drawHistogram(octaves, span);
		if (row.heat)
			this.drawHeatMap(row.heat, span);
	}

	static latencyAxis(makeAxis, scale) {
		const [low, high] = scale.domain(), decades = Math.log10(high / low);
		const leads = decades > 3 ? "1" : decades > 1.5 ? "13" : "125";
		const ticks = d3.cross(d3.range(20), [...leads], (power, lead) => lead * 10 ** power)
			.filter((tick) => tick >= low && tick <= high);
		return makeAxis(scale).tickValues(ticks).tickFormat((ns) => duration(ns).replace(/\.0+ /, " "));
	}

	drawHistogram(octaves, span) {
		const { HEIGHT, LEFT } = DiskLatency, svg = $("histogram"), right = widthOf(svg) - 20;
		const x = d3.scaleLog(span, [LEFT, right]);
		const y = d3.scaleLinear([0, d3.max(octaves, (octave) => octave.requests)], [HEIGHT - 24, 10]).nice(4);
		// One slow request among millions is the one that matters.
		const height = (octave) => Math.max(y(0) - y(octave.requests), 2);

		svg.append("g").attr("transform", `translate(${LEFT})`).call(d3.axisLeft(y)
			.tickValues(y.ticks(4).filter(Number.isInteger)).tickFormat(d3.format("~s")).tickSize(LEFT - right));
		svg.append("g").attr("transform", `translate(0,${y(0)})`).call(DiskLatency.latencyAxis(d3.axisBottom, x));
		svg.append("g").style("fill", "var(--accent)").selectAll("rect").data(octaves).join("rect")
			.attr("x", (octave) => x(octave.low)).attr("width", (octave) => Math.max(x(octave.high) - x(octave.low) - 1, 1))
			.attr("y", (octave) => y(0) - height(octave)).attr("height", height)
			.call(withTip, ({ low, high, requests }) => `${countOf(requests, "request")}: ${duration(low)} to ${duration(high)}`);
	}

	drawHeatMap(heat, span) {
		const { HEIGHT, LEFT } = DiskLatency, svg = $("heat"), right = widthOf(svg) - 20;
		const cells = inGroupsOf(4, heat.cells).map(([column, low, high, requests]) =>
			({ start: data.start_ns + column * heat.column_ns, low: Math.max(low, 1), high, requests }));
		const most = d3.max(cells, (cell) => cell.requests);
		const x = d3.scaleLinear(WHOLE_SPAN, [LEFT, right]).clamp(true);
		const y = d3.scaleLog(span, [HEIGHT - 24, 10]).clamp(true);
		const strength = d3.scaleLog([1, Math.max(most, 2)], [0.3, 1]);

		$("heat-title").text(`Over time; the strongest colour is ${countOf(most ?? 0, "request")}`);
		svg.append("g").attr("transform", `translate(${LEFT})`)
			.call(DiskLatency.latencyAxis(d3.axisLeft, y).tickSize(LEFT - right));
		svg.append("g").attr("transform", `translate(0,${HEIGHT - 24})`).call(unitAxis(d3.axisBottom, x, TIMES, 6));
		svg.append("g").style("fill", "var(--bad)").selectAll("rect").data(cells).join("rect")
			.attr("x", (cell) => x(cell.start)).attr("width", (cell) => x(cell.start + heat.column_ns) - x(cell.start))
			.attr("y", (cell) => y(cell.high)).attr("height", (cell) => y(cell.low) - y(cell.high))
			.attr("opacity", (cell) => strength(cell.requests))
			.call(withTip, ({ start, low, high, requests }) =>
				`From ${duration(start)}\n${countOf(requests, "request")}: ${duration(low)} to ${duration(high)}`);
	}
}
