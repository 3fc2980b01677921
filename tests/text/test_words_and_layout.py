import pytest

from think_twice.text.layout import plain_text
from think_twice.text.words import word_count, words_in


@pytest.mark.parametrize(
    ("sentence", "name"),
    [
        (
            "The customer says that the parcel has not come, so the shipping team should look into it.",
            "Bangkok",
        ),
        ("客户说包裹还没有到，所以应该请配送部门尽快调查这件事情。", "北京市"),
        ("お客様によると荷物がまだ届いていないので、配送部門が調べるべきです。", "ニューヨーク"),
        ("ลูกค้าแจ้งว่าพัสดุยังมาไม่ถึง จึงควรส่งต่อให้ฝ่ายจัดส่งตรวจสอบโดยด่วน", "เชียงใหม่"),
        ("ລູກຄ້າແຈ້ງວ່າພັດສະດຸຍັງມາບໍ່ຮອດ ດັ່ງນັ້ນຄວນສົ່ງຕໍ່ໃຫ້ພະແນກຈັດສົ່ງກວດສອບ", "ວຽງຈັນ"),
        ("អតិថិជនបាននិយាយថាកញ្ចប់មិនទាន់មកដល់ ដូច្នេះក្រុមដឹកជញ្ជូនគួរតែពិនិត្យមើល", "ភ្នំពេញ"),
        ("ပါဆယ်မရောက်သေးကြောင်းဖောက်သည်ကပြောသဖြင့် ပို့ဆောင်ရေးအဖွဲ့ကစစ်ဆေးသင့်သည်", "ရန်ကုန်"),
        ("ग्राहक का कहना है कि पार्सल नहीं आया, इसलिए शिपिंग टीम को जाँच करनी चाहिए।", "दिल्ली"),
    ],
    ids=["English", "Chinese", "Japanese", "Thai", "Lao", "Khmer", "Burmese", "Hindi"],
)
def test_one_sentence_has_about_as_many_words_in_any_script(sentence, name):
    assert 12 < word_count(sentence) < 25
    assert word_count(name) in (1, 2)


def test_words_are_caseless_and_whole():
    assert words_in("**Straße**, STRASSE. दिल्ली 北京市") == ["strasse", "strasse", "दिल्ली", "北京", "京市"]


def test_layout_is_no_part_of_a_text():
    assert plain_text("## Plan\n* go  **now**\n") == plain_text("Plan\n- go\nnow")


@pytest.mark.parametrize("form", ["{}", "```\n{}\n```"])
def test_indentation_is_part_of_a_text(form):
    assert plain_text(form.format("if a:\n  b\n  c")) != plain_text(form.format("if a:\n  b\nc"))
