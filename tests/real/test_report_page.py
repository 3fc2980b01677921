import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from eval_runs import per_round, replayed, results
from helpers import ROOT, SMOLLM2, boxed, cli, write_rows

pytestmark = pytest.mark.real
MARKUP = "</pre><script>document.title='run'</script><img src=x> $\\bad$"


def test_the_report_in_chromium(command, tmp_path):
    if not shutil.which("chromium"):
        pytest.skip("needs Chromium")
    rows = [{"id": f"<i>{n}", "question": f"Q{n} {MARKUP}", "answer": "1"} for n in range(12)]
    dataset, out = write_rows(tmp_path / "<b>$\\bad$.jsonl", rows), tmp_path / "run"
    replayed(
        command, dataset, out, lambda q, s, r: f"<think>Wait</think>{MARKUP} {boxed(int(r > 1 or q > 7))}"
    )
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        fetched, errors = [], []
        page.on("request", lambda request: fetched.append(request.url))
        page.on("console", lambda message: errors.append(message.text))
        page.goto((out / "report.html").as_uri())
        expect(page.locator("body > :first-child")).to_have_text("Re-asking helps")
        assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 4
        expect(page.locator("details")).to_have_count(8)
        answer = page.locator("details pre").nth(1)
        expect(answer).to_be_hidden()
        page.locator("summary").first.click()
        expect(answer).to_be_visible()
        expect(answer).to_have_text(f"{MARKUP} {boxed(0)}")
        assert page.locator("script, i").count() == 0
        assert (len(fetched), errors) == (1, [])
        page.set_viewport_size({"width": 375, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= 375


def test_eval_on_the_example_set_with_a_real_model(tmp_path):
    flags = ["--model", SMOLLM2, "--max-tokens", 40, "--samples", 1, "--out", tmp_path]
    result = cli("eval", ROOT / "examples/questions.csv", *flags)
    assert result.returncode == 0, result.stderr
    assert len(results(tmp_path)) == 24
    assert all(per_round(tmp_path, "mean_output_tokens", "questions"))
