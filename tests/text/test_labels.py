import unicodedata

import pytest

from helpers import boxed
from think_twice.text.labels import label_copied, labels_stated

LABELS = ["billing", "shipping", "Needs review", "C", "C++", "C#", "bug", "bug: ui", "1.5", "Toys, Games"]


@pytest.mark.parametrize(
    ("reply", "stated"),
    [
        ("Label: `billing`", ["billing"]),
        ("Why: it was paid twice, so not shipping. **Label:** billing", ["billing"]),
        ("**Label**: Billing\n\n(Note: it is not about shipping.)", ["billing"]),
        ("Label: billing\nRunner-up: shipping", ["billing"]),
        ("Label: billing\nshipping", ["billing"]),
        ("Label: billing. Runner-up: shipping", ["billing"]),
        ("Label: billing | Runner-up: shipping", ["billing"]),
        ("Label: billing (not shipping)", ["billing"]),
        ("Label: billing - it was paid twice", ["billing"]),
        ("Label: billing, as it was paid twice", ["billing"]),
        ("Label:\n\n**billing**\nIt was paid twice.\nshipping", ["billing"]),
        ("Label: billing\nLabel: BILLING", ["billing"]),
        ('{"label": "billing", "why": "It was paid twice."}', ["billing"]),
        ("Label: Toys, Games", ["Toys, Games"]),
        ("Label: bug: UI", ["bug: ui"]),
        ("Label: c++", ["C++"]),
        # On a line of its own.
        ("Not shipping.\n\n**BILLING.**\n", ["billing"]),
        ("billing\n\nIt was paid twice.", ["billing"]),
        ("```\nbilling\n```", ["billing"]),
        (boxed(r"\text{billing}"), ["billing"]),
        ("- needs_review", ["Needs review"]),
        ("C#", ["C#"]),
        ("1.5", ["1.5"]),
        # Two.
        ("Label: shipping\nLabel: billing", ["billing", "shipping"]),
        ("Label: billing or shipping", ["billing", "shipping"]),
        ("Label: billing (70%), shipping (30%)", ["billing", "shipping"]),
        ("Label: billing/shipping", ["billing", "shipping"]),
        ("Label: **billing**, **shipping**", ["billing", "shipping"]),
        ("Label:\n- billing\n- shipping", ["billing", "shipping"]),
        ("Labels:\n1. billing\n2. shipping", ["billing", "shipping"]),
        ("Labels: billing and shipping", ["billing", "shipping"]),
        # None.
        ("Label: refund\nThe closest is\nbilling", []),
        ("Label: not billing", []),
        ("Label: billing or something else", []),
        ("Label: billing issue", []),
        ("Category: billing", []),
        ("Sublabel: billing", []),
        ("15", []),
        ("", []),
    ],
)
def test_a_label_follows_its_marker_or_has_a_line_to_itself(reply, stated):
    assert labels_stated(reply, LABELS) == stated


@pytest.mark.parametrize(
    ("label", "written"),
    [
        ("配送", "「配送」"),
        ("配送", "【配送】。"),
        ("livraison", "« Livraison »"),
        ("Straße", "„STRASSE“"),
        ("iade", "İade"),
        ("ılık", "ILIK"),
        ("λόγος", "ΛΌΓΟΣ"),
        (unicodedata.normalize("NFD", "Verträge"), "verträge"),
        ("Verträge", unicodedata.normalize("NFD", "Verträge")),
        ("+", "+"),
        ("*", "*"),
    ],
)
def test_case_quotes_and_encoding_do_not_count(label, written):
    assert labels_stated(f"Label：{written}", [label, "other"]) == [label]


def test_labels_that_differ_only_in_case_or_signs_are_told_apart():
    labels = ["A", "a", "C", "C++", "C#", "(x)", "x", "sir", "sır"]
    assert [labels_stated(f"Label: **{each}**", labels) for each in labels] == [[each] for each in labels]


@pytest.mark.parametrize(
    ("copy", "reply", "label"),
    [
        ("Billing.", "This one is for billing.", "billing"),
        ("Category: billing", "Category: billing", "billing"),
        ("needs review", "I marked it needs_review.", "Needs review"),
        ("配送", "これは配送の問題です。", "配送"),
        ("C++", "It is written in C++.", "C++"),
        ("C", "It is written in C++.", None),
        ("bug", "Try debugging it.", None),
        ("urgent", "It is not urgent.", None),
        ("billing", "It was paid twice.", None),
        ("refund", "She wants a refund.", None),
    ],
)
def test_the_reader_may_pick_only_a_label_that_the_reply_names(copy, reply, label):
    assert label_copied(copy, reply, [*LABELS, "配送", "urgent", "not urgent"]) == label
