"""What the default loop costs on chat, and whether worked questions are still asked again.

The prompts are model-written, and nothing was tuned on them.
"""

import time
from collections import Counter

import pytest

from think_twice import load_model, with_think_twice

pytestmark = pytest.mark.live

CHAT = [
    "Evening! I have just got home.",
    "Write a short farewell speech for a coach who is moving away.",
    "List three easy ways to use less water at home.",
    "In a short paragraph, how do vaccines work?",
    "Write a limerick about a forgetful wizard.",
    "Draft a brief note asking the library to extend my loan.",
    "My best friend moved abroad and I feel low. Say something, briefly.",
    "Explain compound interest in a few plain sentences.",
    "Are you able to check a thing for me?",
    "Make this sound less harsh: This design is a mess, so start again.",
    "Tell me a very short story about a robot.",
    "Summarise Treasure Island in three sentences.",
    "Briefly compare cats and rabbits as pets.",
    "Write a two-sentence advert for a village bakery.",
    "How do I change a light bulb safely? Keep it short.",
    "Perfect, see you next time!",
    "Suggest a simple picnic menu, in a few lines.",
    "In a few sentences, how does a comet differ from an asteroid?",
    "Write a four-line verse about an old bridge.",
    "My car makes a funny noise.",
    "Write a short card that congratulates my cousin on her new job.",
    "Describe a desert at night in three sentences.",
    "What makes a good apology? A few sentences will do.",
    "Write the opening two sentences of a western.",
    "Explain what a VPN does, in a few sentences.",
    "Write a short message that tells my team I am ill today.",
    "Briefly, why did the Silk Road matter?",
    "Motivate me, in a few lines, to tidy my garage.",
    "How do I get better at small talk? Keep it brief.",
    "Write a three-sentence review of a pair of hiking boots.",
]
WORKED = [
    "A baker makes 14 trays of 12 rolls and sells 150. How many rolls are left?",
    "A train covers 210 km in 3 hours. What is its average speed?",
    "A coat costs 80 euros and is 15% off. What is the new price?",
    "What is the area of a rectangle that is 9 m by 7 m?",
    "Solve 3x + 5 = 26.",
    "Is 221 a prime number?",
    "If today is Wednesday, what day is it in 10 days?",
    "What is the mean of 4, 9, 11 and 16?",
    "Ana is older than Ben, and Ben is older than Cy. Who is the youngest?",
    "How many minutes are there in three and a half hours?",
    "Which is larger, 3/7 or 2/5?",
    "A film starts at 19:40 and lasts 95 minutes. When does it end?",
    "What is the greatest common divisor of 84 and 126?",
    "Five workers build a wall in 12 days. How many days do ten workers need?",
    "What comes next: 2, 6, 18, 54?",
    "Two fair coins are tossed. What is the probability of two heads?",
    "Convert 68 degrees Fahrenheit to Celsius.",
    "All roses are flowers, and some flowers fade fast. Does it follow that some roses fade fast?",
    "A tank holds 240 litres and drains 16 litres a minute. How long does it take to empty?",
    "Which is a mammal? A) shark B) dolphin C) trout",
    "What is the simple interest on 500 dollars at 4% for 3 years?",
    "Six people all shake hands once with each other. How many handshakes are there?",
    "I face north and turn right twice. Which way do I face?",
    "A right triangle has legs of 6 cm and 8 cm. How long is its hypotenuse?",
    "Three pens cost 4.50 euros. What do seven pens cost?",
    "Was the year 1900 a leap year?",
    "What is the binary number 101101 in decimal?",
    "Tom is twice as old as Mia, and together they are 36. How old is Mia?",
    "Which is heavier, 2 kg of feathers or 1,500 g of iron?",
    "What is the remainder when 100 is divided by 7?",
]


def test_the_figures_on_chat(url):
    # With room for a whole speech, which the other tests' limit cuts off.
    model = load_model(
        "smollm3", base_url=url, max_tokens=1500, chat_template_kwargs={"enable_thinking": False}
    )
    whole = first_rounds = 0
    rounds = Counter()
    for prompt in CHAT:
        started = time.perf_counter()
        record = with_think_twice(model).invoke(prompt).response_metadata["think_twice"]
        whole += time.perf_counter() - started
        first_rounds += record["rounds"][0]["seconds"]
        rounds[len(record["rounds"])] += 1
        if len(record["rounds"]) > 1:
            print(f"Asked again: {prompt!r}, read as {record['rounds'][0]['key']!r}")
    print(f"Chat took {whole / first_rounds:.2f} times round 1's time. Rounds: {dict(rounds)}")
    assert whole <= 2 * first_rounds


def test_the_figures_on_worked_questions(quick):
    """A budget of one token stops a run just where it would be asked again, which saves paying for that."""
    asked_again = 0
    for question in WORKED:
        message = with_think_twice(quick, token_budget=1).invoke(f"{question} Show brief working.")
        record = message.response_metadata["think_twice"]
        asked_again += record["stop_reason"] == "budget"
        if record["stop_reason"] != "budget":
            print(f"Not asked again: {message.text!r}")
    print(f"{asked_again} of {len(WORKED)} worked questions are asked again.")
    assert asked_again >= 27
