// A pool's largest sites by one measure. Each opens to its stack.

const FIRST_SITES = 5;

function trendOf(pool, site) {
	if (site.growth_bytes_per_s)
		return `growing by ${bytes(site.growth_bytes_per_s)}/s${pool.judged_by_windows ? " while traced" : ""}`;
	if (site.step_leak_bytes)
		return `${bytes(site.step_leak_bytes)} outlived steps`;
	return site.grew_until_ns ? `grew until ${duration(site.grew_until_ns)}` : "";
}

function drawSites(pool, measure, most = FIRST_SITES) {
	const shareOf = (site) => site.bytes[measure] / pool.bytes[measure];
	const sites = pool.sites.filter((site) => site.bytes[measure])
		.sort((a, b) => shareOf(b) - shareOf(a)).slice(0, pool.sites_a_measure);
	const list = $("sites").text("").style("--figure-width", pool.sampling ? "250px" : null);
	if (!sites.length)
		return;

	list.append("div").attr("class", "site-head quiet").selectAll("span")
		.data([MEASURES[measure].name, "Site (open one for its stack)", "Live blocks", "Allocations", "Oldest", "Trend"])
		.join("span").text((title) => title);
	const items = list.selectAll("details").data(sites.slice(0, most)).join("details").attr("class", "site");
	const rows = items.append("summary");
	rows.append("span").attr("class", "share").style("--share", (site) => `${100 * shareOf(site)}%`)
		.text((site) => `${estimate(site.bytes[measure], site.errors?.[measure])}, ${percent(shareOf(site))}`);
	rows.append("span").attr("title", (site) => site.label)
		.call(addSwatch, (site) => siteColour(pool.sites.indexOf(site)))
		.append("span").text((site) => site.label);
	rows.append("span").text((site) => count(site.live_blocks));
	rows.append("span").text((site) => count(site.allocs));
	rows.append("span").text((site) => duration(site.oldest_ns));
	rows.append("span").classed("bad", (site) => site.bytes[LEAKED]).text((site) => trendOf(pool, site));
	items.append("pre").text((site) => site.stack);
	if (sites.length > most)
		list.append("button").attr("class", "link").text(`Show ${sites.length - most} more`).on("click", () => {
			drawSites(pool, measure, sites.length);
			list.selectAll("summary").nodes()[most].focus();
		});
}
