import csv

import pytest

from helpers import SMOLLM2, cli

pytestmark = pytest.mark.real


def test_batch_answers_a_file_and_a_second_run_costs_nothing(tmp_path):
    (tmp_path / "in.csv").write_text("id,country\n01,France\n02,Italy\n")
    prompt = "What is the capital of {country}? Answer in one short sentence."
    arguments = ["batch", "in.csv", "--out", "out.csv", "--prompt", prompt, "--model", SMOLLM2]
    arguments += ["--max-rounds", 2, "--max-tokens", 200, "--model-option", "temperature=0"]
    first = cli(*arguments, cwd=tmp_path)
    assert first.returncode == 0, first.stderr
    written = (tmp_path / "out.csv").read_bytes()
    with (tmp_path / "out.csv").open(newline="") as file:
        france, italy = csv.DictReader(file)
    assert (france["id"], "Paris" in france["answer"], "Rome" in italy["answer"]) == ("01", True, True)
    assert int(france["output_tokens"]) > 0

    journal = (tmp_path / "out.csv.run/answers.jsonl").read_bytes()
    assert cli(*arguments, cwd=tmp_path).stdout == first.stdout
    assert (tmp_path / "out.csv.run/answers.jsonl").read_bytes() == journal
    assert (tmp_path / "out.csv").read_bytes() == written
