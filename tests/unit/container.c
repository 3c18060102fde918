/* Which cgroups a filter takes, in the spellings of each runtime. */
#include "target/container.h"

#include <errno.h>
#include <unistd.h>

#include "tests/support/scope.h"

#define ID	 "3f4a9c0de1b2a3948576aabbccddeeff00112233445566778899a0b1c2d3e4f5"
#define OTHER_ID "3f4a9c0de1b2ffffffffffffffffffffffffffffffffffffffffffffffffffff"
#define POD	 "pod1c9e7d2a-55aa-4b1c-8d3e-0123456789ab"

static void release(void *filter)
{
	container_filter_free(filter);
}

static struct container_filter *filter_of(int (*make)(const char *, struct container_filter **),
					  const char *text)
{
	struct container_filter *filter = NULL;

	assert_int_equal(make(text, &filter), 0);
	scope_defer(release, filter);
	return filter;
}

static bool has_id(const char *id, const char *cgroups)
{
	return container_filter_matches_cgroups(filter_of(container_filter_by_id, id), cgroups);
}

static bool is_in(const char *path, const char *cgroups)
{
	return container_filter_matches_cgroups(filter_of(container_filter_by_cgroup, path),
						cgroups);
}

TEST(every_runtime_is_recognised)
{
	static const char *const spellings[] = {
		"4:memory:/docker/" ID "\n0::/\n",
		"0::/system.slice/docker-" ID ".scope\n",
		"0::/system.slice/docker-" ID ".scope/init.scope\n",
		"0::/default/" ID "\n",
		"2:cpu,cpuacct:/kubepods/burstable/" POD "/" ID "\n",
		"0::/kubepods.slice/kubepods-" POD ".slice/cri-containerd-" ID ".scope\n",
		"1:name=systemd:/system.slice/containerd.service/kubepods-" POD
		".slice:cri-containerd:" ID "\n",
		"0::/kubepods/" POD "/crio-" ID "\n",
		"0::/kubepods.slice/kubepods-" POD ".slice/crio-" ID ".scope/container\n",
		"0::/machine.slice/libpod-" ID ".scope/container\n",
		"0::/libpod_parent/libpod-" ID "\n",
		"0::/system.slice/web.service/libpod-payload-" ID "\n",
		"0::/../cri-containerd-" ID ".scope\n",
	};

	for (size_t i = 0; i < ARRAY_SIZE(spellings); i++) {
		assert_true(has_id(ID, spellings[i]));
		assert_true(has_id("3F4A9C0DE1B2", spellings[i]));
		assert_true(has_id("containerd://" ID, spellings[i]));
		assert_false(has_id(OTHER_ID, spellings[i]));
		assert_false(has_id("4a9c0de1b2a3", spellings[i]));
	}
}

TEST(monitors_and_pods_are_not_containers)
{
	assert_false(has_id(ID, "0::/kubepods.slice/crio-conmon-" ID ".scope\n"));
	assert_false(has_id(ID, "0::/machine.slice/libpod-conmon-" ID ".scope\n"));
	assert_false(has_id(ID, "0::/system.slice/containerd.service\n"));
	assert_false(has_id("0123456789ab", "0::/kubepods/" POD "/" ID "\n"));
}

TEST(the_start_of_an_id_stays_with_its_first_container)
{
	struct container_filter *filter = filter_of(container_filter_by_id, "3f4a9c0de1b2");

	assert_true(container_filter_matches_cgroups(filter, "0::/docker/" ID "\n"));
	assert_false(container_filter_matches_cgroups(filter, "0::/docker/" OTHER_ID "\n"));
}

TEST(a_cgroup_includes_those_below_it)
{
	assert_true(is_in("/work.slice", "0::/work.slice\n"));
	assert_true(is_in("work.slice//", "0::/work.slice/a/b\n"));
	assert_true(is_in("/work.slice/a:b", "3:pids:/work.slice/a:b\n0::/\n"));
	assert_true(is_in("/", "0::/anything\n"));
	assert_false(is_in("/work.slice", "0::/work.slice2\n"));
	assert_false(is_in("/work.slice", "0::/other/work.slice\n"));
	assert_false(is_in("/", "0::/../outside\n"));
	assert_false(is_in("/", ""));
}

TEST(what_is_no_id_is_refused)
{
	static const char *const wrong[] = { "", "redis", "docker://", (ID "0"), "3f4a/../" };
	struct container_filter *filter = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++)
		assert_int_equal(container_filter_by_id(wrong[i], &filter), -EINVAL);
	assert_int_equal(container_filter_by_cgroup("", &filter), -EINVAL);
	assert_null(filter);
}

TEST(tideline_is_never_its_own_target)
{
	struct container_filter *filter = filter_of(container_filter_by_cgroup, "/");

	assert_false(container_filter_matches(filter, getpid()));
	assert_true(container_filter_matches(filter, getppid()));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCOPED_TEST(every_runtime_is_recognised),
		SCOPED_TEST(monitors_and_pods_are_not_containers),
		SCOPED_TEST(the_start_of_an_id_stays_with_its_first_container),
		SCOPED_TEST(a_cgroup_includes_those_below_it),
		SCOPED_TEST(what_is_no_id_is_refused),
		SCOPED_TEST(tideline_is_never_its_own_target),
	};

	return run_group(tests, NULL);
}
