"""Reading a page in a real browser."""

import re

import pandas as pd
from playwright.sync_api import expect

# Whatever is wider than the window, or than its own box.
CUT_OFF = """[...document.querySelectorAll('body, .scroll, table, td, h1, h2, h3, p, li, dd')]
    .filter(each => each.offsetHeight > 1 && !each.closest('.stacks thead'))
    .filter(each => each.getBoundingClientRect().right > innerWidth + 1 || each.scrollWidth > each.clientWidth + 1)
    .map(each => each.outerHTML.slice(0, 80))"""


def show(page, name, typed=None):
    page.fill("#search", typed or name)
    expect(page.locator("#series-name")).to_have_text(name)


def numbers(texts):
    return [float(re.sub("[,%]", "", text)) for text in texts]


def numbers_in(text):
    """Without those of dates."""
    return numbers(re.findall(r"[+-]?\d[\d,]*(?:\.\d+)?", re.sub(r"\d{4}-\d\d-\d\d", "", text)))


def terms(page, selector):
    """Of a description list."""
    return dict(zip(*(page.locator(f"{selector} {tag}").all_inner_texts() for tag in ("dt", "dd")), strict=True))


def rows(page, selector):
    return page.locator(f"{selector} tbody tr").evaluate_all(
        "rows => rows.map(row => [...row.cells].map(each => each.innerText.trim()))"
    )


def downloaded(page, selector):
    with page.expect_download() as download:
        page.click(selector)
    return pd.read_csv(download.value.path())
