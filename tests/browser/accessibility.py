"""What axe-core and the window's width say about a page."""

from axe_playwright_python.sync_playwright import Axe


def faults(page):
    """Serious and critical violations, and whether the page scrolls sideways."""
    found = [
        f"{page.url} {violation['id']}: {violation['nodes'][0]['html'][:200]}"
        for violation in Axe().run(page).response["violations"]
        if violation["impact"] in ("serious", "critical")
    ]
    wide = page.evaluate("document.documentElement.scrollWidth > innerWidth")
    return found + [f"{page.url} is wider than the window"] * wide
