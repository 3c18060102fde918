// A pool from step to step.

function drawSteps(pool) {
	const steps = pool.steps.map(([number, start, end, lowest, highest, neverFreed, freedLater]) =>
		({ number, change: end - start, end, lowest, highest, neverFreed, freedLater }));

	$("steps-section").attr("hidden", steps.length ? null : "");
	drawTable($("steps"), steps, {
		"Step": (step) => count(step.number),
		"At its end": (step) => bytes(step.end),
		"Change": (step) => (step.change > 0 ? "+" : "") + bytes(step.change),
		"Lowest": (step) => bytes(step.lowest),
		"Highest": (step) => bytes(step.highest),
		"Leaked, freed later": (step) => bytes(step.freedLater || null),
		"Leaked, never freed": (step) => bytes(step.neverFreed || null),
	}).select("td:last-child").classed("bad", (step) => step.neverFreed);
	$("steps-note").text(sentences(
		"A block has leaked if it is still live when the step after its own has ended. Step 1 warms up, and is exempt.",
		pool.step_count > steps.length && `These are the first and the last of ${count(pool.step_count)} steps.`));
}
