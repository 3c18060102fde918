#include "trace/namer.h"

#include <pthread.h>
#include <string.h>

#include "base/containers.h"
#include "elf/source_names.h"

struct question {
	uint32_t frame;
	struct module *module;
	uint64_t address;
};

struct namer {
	pthread_t thread;
	pthread_mutex_t lock;
	pthread_cond_t asked;
	bool finishing;
	struct question *questions;
	struct event_symbol *answers; /* they own their strings */
};

static struct source_names *names_of(struct module *module)
{
	if (!module->names)
		source_names_open(elf_file_fd(module->elf), module->root_fd, module->path,
				  &module->names);
	return module->names;
}

static void answer(struct namer *namer, const struct question *question)
{
	struct source_names *names = names_of(question->module);
	const struct source_name *found = NULL;
	size_t count = names ? source_names_find(names, question->address, &found) : 0;

	pthread_mutex_lock(&namer->lock);
	for (size_t i = 0; i < count; i++) {
		struct event_symbol symbol = { question->frame, found[i].line,
					       xstrdup(found[i].function), xstrdup(found[i].file) };

		arrput(namer->answers, symbol);
	}
	pthread_mutex_unlock(&namer->lock);
	question->module->questions--;
}

static void *run(void *context)
{
	struct namer *namer = context;

	for (;;) {
		struct question *questions;

		pthread_mutex_lock(&namer->lock);
		while (!namer->questions && !namer->finishing)
			pthread_cond_wait(&namer->asked, &namer->lock);
		questions = namer->questions;
		namer->questions = NULL;
		pthread_mutex_unlock(&namer->lock);
		if (!questions)
			return NULL;
		array_for_each(question, questions)
			answer(namer, question);
		arrfree(questions);
	}
}

int namer_start(struct namer **out)
{
	struct namer *namer = xcalloc(1, sizeof(*namer));
	int err;

	pthread_mutex_init(&namer->lock, NULL);
	pthread_cond_init(&namer->asked, NULL);
	err = pthread_create(&namer->thread, NULL, run, namer);
	if (err) {
		free(namer);
		return log_error(-err, "cannot start a thread: %s", strerror(err));
	}
	*out = namer;
	return 0;
}

void namer_ask(struct namer *namer, uint32_t frame, struct module *module, uint64_t address)
{
	struct question question = { frame, module, address };

	module->questions++;
	pthread_mutex_lock(&namer->lock);
	arrput(namer->questions, question);
	pthread_cond_signal(&namer->asked);
	pthread_mutex_unlock(&namer->lock);
}

/* Without an emitter, the answers are dropped. */
void namer_collect(struct namer *namer, const struct emitter *emitter, uint64_t time_ns)
{
	struct event_symbol *answers;

	pthread_mutex_lock(&namer->lock);
	answers = namer->answers;
	namer->answers = NULL;
	pthread_mutex_unlock(&namer->lock);
	array_for_each(symbol, answers) {
		if (emitter)
			emit_at(emitter, time_ns,
				&(struct event){ EVENT_SYMBOL, .symbol = *symbol });
		free((char *)symbol->function);
		free((char *)symbol->file);
	}
	arrfree(answers);
}

void namer_finish(struct namer *namer)
{
	if (namer->finishing)
		return;
	pthread_mutex_lock(&namer->lock);
	namer->finishing = true;
	pthread_cond_signal(&namer->asked);
	pthread_mutex_unlock(&namer->lock);
	pthread_join(namer->thread, NULL);
}

void namer_free(struct namer *namer)
{
	if (!namer)
		return;
	namer_finish(namer);
	namer_collect(namer, NULL, 0);
	free(namer);
}
