"""The pages of the docs that programs write."""

from bench import pages, tables
from docs import make_api


def test_the_api_reference_is_current():
    assert make_api.PAGE.read_text("utf-8") == make_api.page(), "Run docs/make_api.py."


def test_figures_replace_their_namesakes_and_those_of_another_machine(tmp_path):
    def holding(machine, *rows):
        both = pages.markdown(pages.MACHINE, [machine]), pages.markdown(tables.ONCE, rows)
        return "# Title\n\n{}\nText.\n\n{}".format(*both)

    page, new = tmp_path / "page.md", {tables.ONCE: [("b", "3 s")]}
    for machine, kept in ((pages.machine(), [("a", "1 s")]), (6 * ["other"], [])):
        page.write_text(holding(machine, ("a", "1 s"), ("b", "2 s")))
        pages.publish(new, tmp_path)
        assert page.read_text() == holding(pages.machine(), *kept, ("b", "3 s"))
