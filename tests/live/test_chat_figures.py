"""What the default loop costs on chat, and whether worked questions are still asked again.

The prompts are model-written, and nothing was tuned on them.
"""

import time
from collections import Counter

import pytest

from think_twice import with_think_twice

pytestmark = pytest.mark.live

CHAT = [
    "Good morning! Nice to meet you.",
    "Write a short wedding toast for my brother.",
    "List three quick ways to save money on groceries.",
    "In a short paragraph, how do tides work?",
    "Write a limerick about a lazy cat.",
    "Draft a brief note asking my landlord to fix the heating.",
    "I am nervous about tomorrow. Can you calm me down, briefly?",
    "Explain inflation in a few plain sentences.",
    "I need some advice.",
    "Make this sound friendlier: Your payment failed, so fix it today.",
    "Tell me a very short bedtime story.",
    "Summarise Romeo and Juliet in three sentences.",
    "Briefly compare trains and planes for a weekend trip.",
    "Write a two-sentence advert for a bicycle repair shop.",
    "How do I make a cup of tea? Keep it short.",
    "Great, that is all for today. Goodbye!",
    "Suggest a short morning stretching routine, in a few lines.",
    "In a few sentences, how does weather differ from climate?",
    "Write a four-line verse about the first snow.",
    "My laptop is acting strangely.",
    "Write a short thank-you card for a teacher who is retiring.",
    "Describe a thunderstorm in three sentences.",
    "What makes a good team leader? A few sentences will do.",
    "Write the closing two sentences of a space adventure.",
    "Explain what a database index does, in a few sentences.",
    "Write a short message that cancels dinner with a friend.",
    "Briefly, why did the printing press matter?",
    "Encourage me, in a few lines, to keep learning Spanish.",
    "How do I stop putting things off? Keep it brief.",
    "Write a three-sentence review of a seaside hotel.",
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


def test_the_figures_on_chat(quick):
    whole = first_rounds = 0
    rounds = Counter()
    for prompt in CHAT:
        started = time.perf_counter()
        record = with_think_twice(quick).invoke(prompt).response_metadata["think_twice"]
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
