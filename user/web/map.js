// Where a pool's blocks lay at a chosen moment.

class AddressMap {
	static LINE = 14;

	constructor() {
		$("moment").on("input", () => this.choose(Number($("moment").property("value"))));
		$("moment-peak").on("click", () => this.choose(this.indexOf("peak")));
		$("moment-end").on("click", () => this.choose(this.indexOf("end")));
	}

	indexOf(occasion) {
		return this.pool.maps.findIndex((map) => map.occasion === occasion);
	}

	show(pool) {
		this.pool = pool;
		$("map").node().closest("section").hidden = !pool.maps.length;
		if (!pool.maps.length)
			return;
		$("moment").attr("max", pool.maps.length - 1).property("disabled", pool.maps.length === 1);
		$("moment-peak").property("disabled", this.indexOf("peak") < 0);
		this.choose(this.indexOf(endedEmpty(pool) && this.indexOf("peak") >= 0 ? "peak" : "end"));
	}

	choose(index) {
		const map = this.pool.maps[index], hasSegments = map.segment_bytes != null;
		const when = `At ${duration(map.time_ns)}${map.occasion ? ` (the ${map.occasion})` : ""}`;

		$("moment").property("value", index).attr("aria-valuetext", when);
		$("moment-peak").attr("aria-pressed", map.occasion === "peak");
		$("moment-end").attr("aria-pressed", map.occasion === "end");
		$("map-summary").text(sentences(
			`${when}: ${bytes(map.live_bytes)} in ${countOf(map.live_blocks, "block")}.`,
			hasSegments && `${bytes(map.free_bytes)} of its ${bytes(map.segment_bytes)} of segments is free; the largest free gap is ${bytes(map.largest_gap_bytes)}.`));
		$("map-note").text(sentences(
			"A cell has the colour of its largest block's site, and is fainter the emptier it is.",
			!hasSegments && "A region is a run of nearby blocks; its gaps may be free, or hold what this pool did not see.",
			map.region_count > map.regions.length && `These are the largest ${map.regions.length} of ${count(map.region_count)} regions.`));
		this.draw(map);
	}

	// Neighbours that look alike become one rectangle.
	static runsOf(region, lineCells) {
		const runs = [];
		for (let cell = 0; 2 * cell < region.cells.length; cell++) {
			const fill = Number(region.cells[2 * cell]), letter = region.cells[2 * cell + 1];
			const site = letter === "." ? -1 : letter.charCodeAt(0) - "A".charCodeAt(0);
			const last = runs.at(-1);
			if (cell % lineCells && last.fill === fill && last.site === site)
				last.length++;
			else
				runs.push({ region, cell, length: 1, fill, site });
		}
		return runs;
	}

	describe({ region, cell, length, fill, site }) {
		const start = cell * region.cell_bytes;
		const extent = `${bytes(Math.min(length * region.cell_bytes, region.bytes - start))} at 0x${(BigInt(region.address) + BigInt(start)).toString(16)}`;
		if (!fill)
			return `${extent}: no block`;
		const fullness = fill === 9 ? "full" : `${percent((fill - 1) / 8)} to ${percent(fill / 8)} full`;
		return `${extent}: ${fullness}\n${this.pool.sites[site]?.label ?? "a smaller site"}`;
	}

	draw(map) {
		const { LINE } = AddressMap, cells = map.line_cells, seen = new Set();
		const rows = $("map").text("").selectAll("div").data(map.regions).join("div").attr("class", "region");

		rows.append("span").text((region) => region.address.padEnd(15) + bytes(region.bytes).padStart(9) +
			`${percent(region.live_bytes / region.bytes).padStart(6)} used`);
		rows.append("svg").attr("height", (region) => LINE * Math.ceil(region.cells.length / 2 / cells))
			.selectAll("rect").data((region) => AddressMap.runsOf(region, cells)).join("rect")
			.attr("x", (run) => `${100 * (run.cell % cells) / cells}%`)
			.attr("y", (run) => LINE * Math.floor(run.cell / cells))
			.attr("width", (run) => `${100 * run.length / cells}%`).attr("height", LINE - 1)
			.style("fill", (run) => `color-mix(in srgb, ${siteColour(run.site)} ${run.fill && 19 + 9 * run.fill}%, var(--free))`)
			.each((run) => seen.add(run.site))
			.call(withTip, (run) => this.describe(run));
		drawLegend($("map-legend"), [
			...this.pool.sites.slice(0, SITE_COLOURS.length)
				.map((site, index) => ({ name: site.label, colour: siteColour(index) }))
				.filter((_, index) => seen.has(index)),
			{ name: "other sites", colour: siteColour(-1) },
			{ name: "no block", colour: "var(--free)" },
		]);
	}
}
