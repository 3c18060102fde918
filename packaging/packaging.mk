# Installing, and the two packages: a .deb, and one file that needs nothing on its host.

PREFIX ?= /usr/local
MAINTAINER ?= The tideline maintainers
VERSION := $(shell sed -n 's/.*TIDELINE_VERSION "\(.*\)"/\1/p' user/base/version.h)

.PHONY: install uninstall deb static

$(BUILD)/tideline.1: $(BUILD)/tideline packaging/manual.sh packaging/manual.awk
	$(call step,MAN)
	$(Q)packaging/manual.sh $< > $@

# What goes into a target must lie in lib/tideline beside bin: user/target/hook_env.c looks there.
define install_under
	$(Q)umask 022 && \
	install -D -t '$(1)/bin' $(BUILD)/tideline && \
	install -D -m 644 -t '$(1)/lib/tideline' $(BUILD)/*.so && \
	install -D -m 644 -t '$(1)/lib/tideline/python' $(BUILD)/python/*.py && \
	install -D -m 644 -t '$(1)/share/man/man1' $(BUILD)/tideline.1 && \
	install -D -m 644 -t '$(1)/share/doc/tideline' docs/*.md docs/*.png && \
	cp -r --no-preserve=ownership examples '$(1)/share/doc/tideline' && \
	install -D -m 644 packaging/completion.bash '$(1)/share/bash-completion/completions/tideline'
endef

install: all $(BUILD)/tideline.1 ## install under PREFIX (/usr/local), or under DESTDIR and PREFIX
	$(call install_under,$(DESTDIR)$(PREFIX))

uninstall: ## remove what was installed under PREFIX
	$(Q)rm -rf $(patsubst %,'$(DESTDIR)$(PREFIX)'/%,bin/tideline lib/tideline \
		share/man/man1/tideline.1 share/doc/tideline share/bash-completion/completions/tideline)

deb: all $(BUILD)/tideline.1 ## build a Debian package
	$(Q)rm -rf $(BUILD)/deb
	$(call install_under,$(BUILD)/deb/debian/tideline/usr)
	$(Q)packaging/deb.sh $(BUILD)/deb '$(VERSION)' '$(MAINTAINER)'

# Debian has no static cJSON or libzip, and glibc's users and host names need its loader. So the
# one file is a static launcher that carries the program, its libraries and the loader.

STATIC := $(BUILD)/static
# The launcher writes the name of the folder that it unpacks into over this.
UNPACKED := /$(shell printf '@%.0s' $$(seq 200))
LOADER := $(if $(filter arm64,$(BPF_ARCH)),ld-linux-aarch64.so.1,ld-linux-x86-64.so.2)
library_folders = $(subst %,$(shell $(CC) -print-sysroot),%/usr/lib/$(TRIPLET):%/lib/$(TRIPLET))

# An RPATH, unlike a RUNPATH, also serves the libraries' libraries and outranks LD_LIBRARY_PATH.
# glibc loads libgcc_s by hand, to cancel a thread.
$(STATIC)/program: $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard user/cli/*.c)) $(BUILD)/libtideline.a
	$(call step,LINK)
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) -s $^ $(LDLIBS) -Wl,--no-as-needed -l:libgcc_s.so.1 \
		-Wl,--disable-new-dtags,-rpath,$(UNPACKED),--dynamic-linker,$(UNPACKED)/$(LOADER) -o $@

static: all $(STATIC)/program ## build one file to copy to a host that has nothing installed
	$(Q)rm -rf $(STATIC)/files && install -D $(STATIC)/program $(STATIC)/files/tideline
	$(Q)install -D -t $(STATIC)/files/python $(BUILD)/python/*.py
	$(Q)libraries=$$(packaging/libraries.sh $(library_folders) $(STATIC)/program) && \
		install -t $(STATIC)/files $$libraries $(BUILD)/*.so
	$(Q)packaging/embed.sh $(STATIC)/files $(VERSION) $(UNPACKED) > $(STATIC)/files.s
	$(Q)$(CC) $(C_FLAGS) $(CFLAGS) -static -s packaging/launcher.c $(STATIC)/files.s \
		-o $(STATIC)/tideline
	@echo 'built $(STATIC)/tideline'
