"""The checks of axe-core, on a page as it now stands."""

from harness.processes import TOOLS

AXE = TOOLS / "axe/node_modules/axe-core/axe.min.js"

# Preloading would fetch the style sheets again, which the content security policy may forbid.
FIND_VIOLATIONS = """async options => {
    const results = await axe.run({ preload: false, resultTypes: ["violations"], ...options });
    return results.violations;
}"""
COLOR_RULES = ["color-contrast", "link-in-text-block"]


def assert_accessible(page):
    """In the light and the dark theme. While a modal dialog is open, that is what is checked."""
    if not page.evaluate("'axe' in window"):
        page.evaluate(AXE.read_text())
    # The themes differ in their colors alone, so one of them needs only those rules.
    found = violations(page, "dark", runOnly=COLOR_RULES) + violations(page, "light")
    assert not found, "\n".join(found)


def violations(page, theme, **options):
    page.emulate_media(color_scheme=theme)
    return [
        f"{theme}: {rule['id']}: {node['html'][:200]}\n{node['failureSummary']}"
        for rule in page.evaluate(FIND_VIOLATIONS, options)
        for node in rule["nodes"]
    ]
