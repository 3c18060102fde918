// A pool's levels over time, above its process's steps, ranges and marks.

const LEVELS = [
	{ key: "live", name: "allocated", colour: "var(--accent)" },
	{ key: "reserved", name: "reserved", colour: "var(--reserved)" },
	{ key: "own_count", name: "allocated, by its own count", colour: "var(--other)" },
	{ key: "rss", name: "the process's anonymous RSS", colour: "var(--rss)", optional: true },
];

class Timeline {
	static LEFT = 72;
	static PLOT_BOTTOM = 190;
	static LANE = 18;
	static RANGE_LANES = 3;

	constructor() {
		this.span = WHOLE_SPAN;
		this.toggled = new Set();
		$("timeline-reset").on("click", () => this.zoomTo(WHOLE_SPAN));
		onKeys($("timeline"), {
			"+": () => this.move(0, 0.5),
			"=": () => this.move(0, 0.5),
			"-": () => this.move(0, 2),
			ArrowLeft: () => this.move(-0.25, 1),
			ArrowRight: () => this.move(0.25, 1),
			Escape: () => this.zoomTo(WHOLE_SPAN),
		});
	}

	show(pool) {
		$("timeline-section").attr("hidden", pool.series ? null : "");
		this.pool = pool;
		if (!pool.series)
			return;
		this.levels = LEVELS.filter(({ key }) => pool.series[key]).map((level) => {
			const points = inGroupsOf(2, pool.series[level.key]), [time, value] = points.at(-1);
			const end = level.key === "rss" ? pool.process_end_ns : pool.end_ns;
			points.push([Math.max(time, end), value]);
			return { ...level, points, highest: d3.max(points, (point) => point[1]) };
		});
		this.gaps = inGroupsOf(2, pool.gaps);
		this.arrangeLanes();
		$("timeline-note").text(sentences(
			"Drag to zoom; with the keyboard, + and - zoom and the arrows pan.",
			this.gaps.length && "Shaded stretches were not traced.",
			(data.ranges.thinned || data.marks.thinned || this.crowded) &&
				"Some ranges or marks are left out here; the Chrome trace has more."));
		this.draw();
	}

	arrangeLanes() {
		const own = (slice) => slice.process === this.pool.process_index;
		const ranges = data.ranges.list.filter(own), lanes = [];
		this.steps = ranges.filter((range) => range.step);
		this.crowded = false;
		for (const range of ranges.filter(({ step }) => !step)) {
			const lane = lanes.find((slices) => slices.at(-1).end <= range.start);
			if (lane)
				lane.push(range);
			else if (lanes.length < Timeline.RANGE_LANES)
				lanes.push([range]);
			else
				this.crowded = true;
		}
		this.lanes = [
			{ name: "steps", slices: this.steps },
			...lanes.map((slices, index) => ({ name: index ? "" : "ranges", slices })),
			{ name: "marks", slices: data.marks.list.filter(own), marks: true },
		].filter((lane) => lane.slices.length);
	}

	// A level that would flatten the pool's own starts hidden.
	isShown(level) {
		const dwarfs = level.optional && level.highest > 4 * this.pool.peak_bytes;
		return Boolean(dwarfs) === this.toggled.has(level.key);
	}

	zoomTo(span) {
		this.span = span;
		this.draw();
	}

	move(shift, factor) {
		const [start, end] = this.span, [earliest, latest] = WHOLE_SPAN;
		const length = Math.min(Math.max((end - start) * factor, 10), latest - earliest);
		const from = (start + end) / 2 + shift * (end - start) - length / 2;
		const first = Math.max(earliest, Math.min(from, latest - length));
		this.zoomTo([first, first + length]);
	}

	// The points that the zoomed span shows, with those beyond it pulled to its ends.
	visible(points) {
		const [start, end] = this.span, find = d3.bisector((point) => point[0]).right;
		if (points[0][0] > end || points.at(-1)[0] < start)
			return [];
		const inside = points.slice(Math.max(find(points, start) - 1, 0), find(points, end));
		if (points.at(-1)[0] > end)
			inside.push([end, inside.at(-1)[1]]);
		return inside.map(([time, value]) => [Math.max(time, start), value]);
	}

	draw() {
		const { LEFT, PLOT_BOTTOM, LANE } = Timeline, svg = $("timeline").text("");
		const right = widthOf(svg) - 28, lanesTop = PLOT_BOTTOM + 26;
		const shown = this.levels.filter((level) => this.isShown(level))
			.map((level) => ({ ...level, points: this.visible(level.points) }));
		const highest = d3.max(shown, (level) => d3.max(level.points, (point) => point[1])) || 1;
		const x = d3.scaleLinear(this.span, [LEFT, right]).clamp(true);
		const y = d3.scaleLinear([0, highest * 1.06], [PLOT_BOTTOM, 6]);
		const plot = { svg, x, y, right };

		svg.attr("height", lanesTop + LANE * this.lanes.length);
		$("timeline-reset").property("disabled", this.span.every((time, end) => time === WHOLE_SPAN[end]));
		svg.append("g").attr("transform", `translate(${LEFT})`)
			.call(unitAxis(d3.axisLeft, y, SIZES, 5).tickSize(LEFT - right));
		svg.append("g").attr("class", "time").attr("transform", `translate(0,${PLOT_BOTTOM})`)
			.call(unitAxis(d3.axisBottom, x, TIMES, Math.max(right / 130, 2)).tickSize(4));
		this.drawLevels(plot, shown);
		this.lanes.forEach((lane, index) => this.drawLane(plot, lane, lanesTop + LANE * index));
		this.addBrush(plot, shown);
		this.drawLegend();
	}

	drawLevels({ svg, x, y }, levels) {
		const across = (point) => x(point[0]), up = (point) => y(point[1]);
		const line = d3.line().curve(d3.curveStepAfter).x(across).y(up);
		const area = d3.area().curve(d3.curveStepAfter).x(across).y0(y(0)).y1(up);
		const steps = this.steps.filter(({ start }) => start >= this.span[0] && start <= this.span[1]);

		if (steps.length <= 100)
			svg.append("g").selectAll("path").data(steps).join("path")
				.attr("class", "step-line").attr("d", (step) => `M${x(step.start)},0V${y(0)}`);
		for (const { key, points, colour } of levels) {
			if (key === "live")
				svg.append("path").attr("class", "under").attr("d", area(points));
			svg.append("path").attr("class", `level ${key}`).style("stroke", colour).attr("d", line(points));
			// What the pool held in a gap is not known, but RSS is.
			if (key !== "rss")
				svg.append("g").selectAll("rect").data(this.gaps).join("rect").attr("class", "gap")
					.attr("x", (gap) => x(gap[0])).attr("width", (gap) => Math.max(x(gap[1]) - x(gap[0]), 0))
					.attr("height", y(0) + 1);
		}
	}

	drawLane({ svg, x }, { name, slices, marks }, top) {
		const lane = svg.append("g").attr("transform", `translate(0,${top})`);
		const inView = slices.filter(({ start, end }) => end >= this.span[0] && start <= this.span[1]);
		const nameOf = (slice) => (slice.step ? `step ${slice.step}` : slice.name);
		const length = (slice) => Math.max(x(slice.end) - x(slice.start), 0.5);
		const items = lane.selectAll("g").data(inView).join("g")
			.attr("transform", (slice) => `translate(${x(slice.start)})`);

		lane.append("text").attr("x", Timeline.LEFT - 6).attr("y", 12).attr("text-anchor", "end").text(name);
		if (marks) {
			items.append("path").attr("class", "mark").attr("d", "M0,2l5,11h-10z");
			withTip(items, (mark) => `${mark.name}\nat ${duration(mark.start)}`);
			return;
		}
		items.attr("class", "slice").append("rect").attr("width", length).attr("height", 16).attr("rx", 2);
		items.filter((slice) => length(slice) > 8 + 6.5 * nameOf(slice).length)
			.append("text").attr("x", 4).attr("y", 12).text(nameOf);
		withTip(items, (slice) =>
			`${nameOf(slice)}\n${duration(slice.end - slice.start)}, from ${duration(slice.start)}`);
	}

	addBrush({ svg, x, y, right }, levels) {
		const brush = d3.brushX().extent([[Timeline.LEFT, 0], [right, y(0)]]).on("end", () => {
			const { selection } = d3.event;
			if (selection && selection[1] - selection[0] > 3)
				this.zoomTo(selection.map(x.invert));
		});
		svg.append("g").call(brush).call(withTip, () => {
			const time = x.invert(d3.mouse(svg.node())[0]);
			const untraced = this.gaps.some(([start, end]) => time > start && time < end);
			const valueOf = ({ key, points }) => (untraced && key !== "rss" ? "not traced"
				: bytes(points.findLast((point) => point[0] <= time)?.[1]));
			return [duration(time), ...levels.map((level) => `${level.name}: ${valueOf(level)}`)].join("\n");
		});
	}

	drawLegend() {
		const buttons = $("timeline-legend").selectAll("button").data(this.levels).join("button")
			.text("").attr("title", "Show or hide")
			.attr("aria-pressed", (level) => this.isShown(level))
			.on("click", ({ key }) => {
				if (!this.toggled.delete(key))
					this.toggled.add(key);
				this.draw();
			});
		addSwatch(buttons, (level) => level.colour);
		buttons.append("span").text((level) => level.name);
	}
}
