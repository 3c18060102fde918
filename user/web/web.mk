# The HTML report's page: its sources and Debian's D3, joined into one file that is linked in.

D3 ?= /usr/share/nodejs/d3/dist/d3.min.js
D3_LICENCES ?= $(wildcard /usr/share/doc/node-d3/copyright /usr/share/doc/node-d3-*/copyright)
WEB_SCRIPTS := $(patsubst %,user/web/%.js,common timeline flame sites map steps io page)
WEB_OBJECTS := $(patsubst %,$(BUILD)/%/user/output/html_template.o,obj sanitized)

$(D3):
	@echo "$@ is missing: install Debian's node-d3 (make setup does), or pass D3=FILE" >&2; exit 1

$(BUILD)/web/template.html: user/web/head.html user/web/style.css user/web/body.html $(D3) \
		$(WEB_SCRIPTS) user/web/web.mk
	$(call step,PAGE)
	$(if $(D3_LICENCES),,$(error D3's licences are missing: reinstall node-d3, or pass D3_LICENCES=FILE))
	$(Q)set -e; exec > $@; \
	cat user/web/head.html; \
	echo '<style>'; cat user/web/style.css; echo '</style>'; \
	cat user/web/body.html; \
	echo '<!-- This page includes D3, under these terms:'; cat $(D3_LICENCES); echo '-->'; \
	echo '<script>'; cat $(D3); echo '</script>'; \
	echo '<script type="module">'; cat $(WEB_SCRIPTS); echo '</script>'

$(WEB_OBJECTS): $(BUILD)/web/template.html
$(WEB_OBJECTS): private C_FLAGS += -Wa,-I$(BUILD)/web
