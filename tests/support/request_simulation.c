#include "tests/support/request_simulation.h"

#include <inttypes.h>
#include <stdio.h>

#include "tests/support/test.h"

#define BEGINNING_US 1780000000000000LL
#define BATCH_LIMIT  32
#define CHUNK_TOKENS 512

struct engine {
	struct simulation *simulation;
	struct simulated_instance *instance;
	uint64_t *seed;
	int *queue; /* of requests, in order of arrival; some have yet to arrive */
	int *running;
};

static int draw(uint64_t *seed, int low, int high)
{
	return low + test_random(seed) % (high - low + 1);
}

static void send_request(struct engine *engine, int index, int64_t now_us)
{
	struct simulated_request *requests = engine->simulation->requests;
	ptrdiff_t place = arrlen(engine->queue);

	requests[index].sent_us = now_us;
	requests[index].added_us = now_us + draw(engine->seed, 500, 9000);
	while (place && requests[engine->queue[place - 1]].added_us > requests[index].added_us)
		place--;
	arrins(engine->queue, place, index);
}

static void admit(struct engine *engine, int64_t now_us)
{
	while (arrlen(engine->queue) && arrlen(engine->running) < BATCH_LIMIT) {
		struct simulated_request *request = &engine->simulation->requests[engine->queue[0]];

		if (request->added_us > now_us)
			return;
		request->scheduled_us = now_us;
		arrput(engine->running, engine->queue[0]);
		arrdel(engine->queue, 0);
	}
}

static void seat(struct engine *engine, struct simulated_step *step, int index)
{
	struct simulated_request *request = &engine->simulation->requests[index];
	int done = request->seats ? arrlast(request->seats).seq_len : 0;
	int tokens = done < request->prompt_len ? MIN(request->prompt_len - done, CHUNK_TOKENS) : 1;
	struct simulated_seat taken = { arrlen(engine->instance->steps), index, done + tokens,
					.prefill = done < request->prompt_len };

	arrput(request->seats, taken);
	arrput(step->seats, taken);
	step->tokens += tokens;
	step->with_prefill |= taken.prefill;
}

static int64_t run_step(struct engine *engine, int64_t now_us)
{
	struct simulated_step step = { .start_us = now_us + draw(engine->seed, 40, 300) };

	array_for_each(index, engine->running)
		seat(engine, &step, *index);
	step.with_prefill |= draw(engine->seed, 0, 39) == 0; /* a data-parallel peer's */
	step.end_us = step.start_us;
	for (int part = 0; part < SIMULATED_PARTS; part++) {
		step.part_us[part] = part == 2 ? draw(engine->seed, 14000, 16000) + 30 * step.tokens
					       : draw(engine->seed, 1, 900);
		step.end_us += step.part_us[part];
	}
	arrput(engine->instance->steps, step);
	return step.end_us + draw(engine->seed, 40, 300);
}

/* Takes the request's token, if its prompt is done. Returns whether that was its last. */
static bool take_token(struct engine *engine, int index, int64_t now_us)
{
	struct simulated_request *request = &engine->simulation->requests[index];
	int tokens = arrlast(request->seats).seq_len - request->prompt_len + 1;

	if (tokens == 1)
		request->first_token_us = now_us + (request->output_len == 1 ? 2 : 0);
	if (tokens < request->output_len)
		return false;
	request->finished_us = request->fate == ABORTED ? 0 : now_us;
	request->answered_us = now_us + draw(engine->seed, 500, 5000);
	if (index + 1 < arrlen(engine->simulation->requests) && request[1].turn)
		send_request(engine, index + 1,
			     request->answered_us + draw(engine->seed, 10000, 400000));
	return true;
}

static void run_engine(struct engine *engine)
{
	int64_t now_us = BEGINNING_US;

	while (arrlen(engine->queue) || arrlen(engine->running)) {
		admit(engine, now_us);
		now_us = run_step(engine, now_us);
		if (!arrlen(engine->running) && engine->queue)
			now_us = MAX(now_us,
				     engine->simulation->requests[engine->queue[0]].added_us);
		for (ptrdiff_t i = arrlen(engine->running) - 1; engine->running && i >= 0; i--) {
			if (take_token(engine, engine->running[i], now_us))
				arrdel(engine->running, i);
		}
		now_us += 20;
	}
	arrfree(engine->queue);
	arrfree(engine->running);
}

static struct simulated_request make_request(const struct simulation_options *options, int index,
					     uint64_t *seed)
{
	int trajectory = index / options->turns, mean = options->mean_tokens;
	struct simulated_request request = {
		.instance = trajectory % options->instances,
		.turn = index % options->turns,
		/* Even, as a last chunk of one token cannot be told from a decode step by its size.
		 */
		.prompt_len = 2 * draw(seed, 20, 700),
		.output_len = draw(seed, MAX(mean / 2, 2), MAX(mean * 3 / 2, 2)),
		.fate = options->mishaps && index % 3 == 2 ? 1 + index / 3 % (FATES - 1) : SERVED,
	};
	uint64_t name_seed = options->seed + trajectory, name = test_random(&name_seed);

	if (request.fate == ONE_TOKEN)
		request.output_len = 1;
	snprintf(request.app_id, sizeof(request.app_id),
		 "%d-%08" PRIx64 "-4c1d-9e2f-7a3b-%012" PRIx64 "%06d", trajectory, name >> 32,
		 name >> 16, trajectory % 1000000);
	snprintf(request.id, sizeof(request.id), "%s--%d", request.app_id, request.turn);
	snprintf(request.key, sizeof(request.key), "chatcmpl-%s", request.id);
	return request;
}

struct simulation *simulation_run(const struct simulation_options *options)
{
	struct simulation *simulation = xcalloc(1, sizeof(*simulation));
	uint64_t seed = options->seed;

	simulation->options = *options;
	for (int index = 0; index < options->requests; index++) {
		struct simulated_request request = make_request(options, index, &seed);

		arrput(simulation->requests, request);
	}
	for (int number = 0; number < options->instances; number++) {
		struct simulated_instance instance = { 0 };
		struct engine engine = { simulation, &instance, .seed = &seed };

		snprintf(instance.ip, sizeof(instance.ip), "192.0.2.%d", 1 + number / 2);
		snprintf(instance.address, sizeof(instance.address), "%s:8000-%d", instance.ip,
			 number % 2);
		array_for_each(request, simulation->requests) {
			if (request->instance == number && !request->turn)
				send_request(&engine, request - simulation->requests,
					     BEGINNING_US + draw(&seed, 1000, 500000));
		}
		run_engine(&engine);
		arrput(simulation->instances, instance);
	}
	return simulation;
}

void simulation_free(void *argument)
{
	struct simulation *simulation = argument;

	array_for_each(request, simulation->requests)
		arrfree(request->seats);
	array_for_each(instance, simulation->instances) {
		array_for_each(step, instance->steps)
			arrfree(step->seats);
		arrfree(instance->steps);
	}
	arrfree(simulation->requests);
	arrfree(simulation->instances);
	free(simulation);
}
