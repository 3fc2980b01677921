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

    def script(question, _, round_):
        return f"<think>Wait</think>{MARKUP} {boxed(int(round_ > 1 or question > 7))}"

    replayed(command, dataset, out, script, "--template", "{answer}", "--model-option", f"stop={MARKUP}")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        fetched, errors = [], []
        page.on("request", lambda request: fetched.append(request.url))
        page.on("console", lambda message: errors.append(message.text))
        page.goto((out / "report.html").as_uri())
        expect(page.locator("body > :first-child")).to_have_text(
            "Use 2 rounds: it gets 100.0% right where one call gets 33.3%, for 2.0 times the tokens."
        )
        expect(page.locator("svg .label")).to_have_text(["One call", "Recommended"] * 2)
        expect(page.locator(".program")).to_contain_text(repr(MARKUP))
        expect(page.get_by_text("pass@1", exact=True)).to_be_hidden()
        expect(page.locator(".question")).to_have_count(8)
        answer = page.locator(".question pre").nth(1)
        expect(answer).to_be_hidden()
        page.locator(".question summary").first.click()
        expect(answer).to_be_visible()
        expect(answer).to_have_text(f"{MARKUP} {boxed(0)}")
        assert page.locator("script, i, img").count() == 0
        assert (len(fetched), errors) == (1, [])
        page.set_viewport_size({"width": 375, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
        for text in page.locator("svg text").all():
            box = text.bounding_box()
            assert box["height"] >= 13
            assert 0 <= box["x"] <= 375 - box["width"]


def test_the_comparison_in_chromium(command, tmp_path):
    if not shutil.which("chromium"):
        pytest.skip("needs Chromium")
    labels = ["<i>a", "b"]
    rows = [{"question": f"Q{n}", "answer": labels[n % 2]} for n in range(12)]
    dataset = write_rows(tmp_path / "q.jsonl", rows)
    plan = ["--rounds", 1, "--samples", 1, "--label", labels[0], "--label", labels[1]]
    folders, prices = [], []
    for name, price, mistakes in [("<img>", 0, {0}), ("tiny", 1, {1}), ("big", 90, ())]:

        def script(question, *_, mistakes=mistakes):
            return f"Label: {labels[(question + (question in mistakes)) % 2]}"

        out = tmp_path / str(price)
        replayed(command, dataset, out, script, *plan, "--model", name)
        folders.append(out)
        prices.append(f"--price={name}={price},0")
    assert command("recommend", *folders, *prices).returncode == 0

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto((tmp_path / "0/comparison.html").as_uri())
        expect(page.locator("h1")).to_contain_text(
            "Use <img> and tiny, escalating to big: it gets 100.0% right"
        )
        expect(page.locator("svg .letter")).to_have_count(3)
        expect(page.locator("svg .label")).to_have_text(["Recommended"])
        expect(page.locator(".matrix .hit")).to_have_text(["6", "6"])
        expect(page.locator(".command")).to_contain_text("--escalate-to big")
        assert page.locator("script, i, img").count() == 0
        page.set_viewport_size({"width": 375, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= 375


def test_eval_on_the_example_set_with_a_real_model(tmp_path):
    flags = ["--model", SMOLLM2, "--max-tokens", 40, "--samples", 1, "--out", tmp_path]
    result = cli("eval", ROOT / "examples/questions.csv", *flags)
    assert result.returncode == 0, result.stderr
    assert len(results(tmp_path)) == 24
    assert all(per_round(tmp_path, "mean_output_tokens", "questions"))
