// The flame graph: callers above, each frame as wide as the bytes allocated under it.

// In the order of enum frame_kind.
const NATIVE_FRAME = 0, PYTHON_FRAME = 1;

class Flame {
	static ROW = 20;
	static NARROWEST = 0.001; // of the width; a narrower frame shows once it is zoomed into

	constructor() {
		this.pythonOnly = true;
		$("flame-reset").on("click", () => this.zoomTo(this.root));
		$("search").on("input", () => this.search());
		onKeys($("search"), { Enter: () => this.zoomToMatch() });
		onKeys($("flame"), {
			ArrowUp: () => this.moveTo(this.cursor.parent),
			ArrowDown: () => this.moveTo(this.drawn.find((node) => node.parent === this.cursor)),
			ArrowLeft: () => this.moveAside(-1),
			ArrowRight: () => this.moveAside(1),
			Enter: () => this.zoomTo(this.cursor),
			Escape: () => this.zoomTo(this.root),
		});
	}

	static hierarchyOf(tree, measure, total) {
		const nodes = [{ name: "all", place: "", bytes: total }];
		for (const [parent, frame, ...sizes] of inGroupsOf(2 + MEASURES.length, tree.nodes)) {
			const [name, place, kind] = data.frames[frame];
			nodes.push({ name, place, kind, bytes: sizes[measure] });
			if (sizes[measure])
				(nodes[parent].children ??= []).push(nodes.at(-1));
		}
		const root = d3.hierarchy(nodes[0]).each((node) => { node.value = node.data.bytes; });
		return d3.partition()(root.sort((a, b) => b.value - a.value));
	}

	static colourOf({ name, place, kind }) {
		const hash = [...name + place].reduce((sum, letter) => (sum * 31 + letter.charCodeAt(0)) % 997, 0);
		if (kind === NATIVE_FRAME)
			return `hsl(${16 + hash % 30} 68% var(--frame-light))`;
		return kind === PYTHON_FRAME ? `hsl(${186 + hash % 32} 55% var(--frame-light))` : "var(--line)";
	}

	show(pool, measure) {
		const tree = (this.pythonOnly && pool.python) || pool.native;
		drawChoice($("languages"), pool.python ? ["Python only", "With native frames"] : [],
			this.pythonOnly ? 0 : 1, (index) => {
				this.pythonOnly = index === 0;
				this.show(pool, measure);
			});
		this.root = Flame.hierarchyOf(tree, measure, pool.bytes[measure]);
		this.top = this.cursor = this.root;
		this.cutSites = tree.cut_sites;
		this.search();
	}

	search() {
		const wanted = $("search").property("value").toLowerCase();
		let matchedBytes = 0;
		this.largestMatch = null;
		this.root.eachBefore((node) => {
			node.matches = wanted && node.parent &&
				`${node.data.name} ${node.data.place}`.toLowerCase().includes(wanted);
			node.underMatch = node.parent && (node.parent.matches || node.parent.underMatch);
			if (!node.matches || node.underMatch)
				return;
			matchedBytes += node.value;
			if (node.value > (this.largestMatch?.value ?? 0))
				this.largestMatch = node;
		});
		$("matched").text(!wanted ? "" : !matchedBytes ? "No match"
			: `${bytes(matchedBytes)} (${percent(matchedBytes / this.root.value)}) matches; Enter zooms`);
		this.draw();
	}

	zoomToMatch() {
		if (this.largestMatch)
			this.zoomTo(this.largestMatch);
	}

	zoomTo(node) {
		this.top = this.cursor = node;
		this.draw();
		$("flame").property("scrollTop", (node.depth - 4) * Flame.ROW);
		hideTip();
	}

	moveTo(node) {
		if (!node)
			return;
		this.cursor = node;
		this.markCursor();
		$("flame").select(".cursor").node().scrollIntoView({ block: "nearest" });
	}

	moveAside(direction) {
		const row = this.drawn.filter((node) => node.depth === this.cursor.depth);
		this.moveTo(row[row.indexOf(this.cursor) + direction]);
	}

	describe(node) {
		const { name, place } = node.data;
		return `${sentences(name, place && `(${place})`)}: ${bytes(node.value)}, ${percent(node.value / this.root.value)}`;
	}

	markCursor() {
		$("flame").selectAll(".frame").classed("cursor", (node) => node === this.cursor);
		$("flame-detail").text(this.root.value ? this.describe(this.cursor) : "Nothing by this measure.");
	}

	draw() {
		const x = d3.scaleLinear([this.top.x0, this.top.x1], [0, 1]).clamp(true);
		const share = (node) => x(node.x1) - x(node.x0);
		this.drawn = this.top.ancestors().slice(1).reverse();
		this.top.eachBefore((node) => node.value && share(node) >= Flame.NARROWEST && this.drawn.push(node));

		$("flame-reset").property("disabled", this.top === this.root);
		$("flame").select("div")
			.style("height", `${(d3.max(this.drawn, (node) => node.depth + 1) ?? 0) * Flame.ROW}px`)
			.selectAll("div").data(this.drawn).join("div")
			.attr("class", "frame")
			.classed("caller", (node) => node.depth < this.top.depth)
			.classed("match", (node) => node.matches)
			.style("left", (node) => `${100 * x(node.x0)}%`)
			.style("width", (node) => `${100 * share(node)}%`)
			.style("top", (node) => `${node.depth * Flame.ROW}px`)
			.style("--fill", (node) => Flame.colourOf(node.data))
			.text((node) => (share(node) > 0.02 ? sentences(node.data.name, node.data.place && `(${node.data.place})`) : ""))
			.on("click", (node) => this.zoomTo(node))
			.call(withTip, (node) => this.describe(node));
		this.markCursor();
		$("flame-note").text(sentences(
			$("flame").property("scrollHeight") > $("flame").property("clientHeight") && "Scroll for deeper frames.",
			"Callers are above, and width is bytes. Click a frame to zoom, or use the arrows, Enter and Escape.",
			this.cutSites && `Slight sites (${count(this.cutSites)}) are drawn only as far as they share callers with larger ones.`));
	}
}
