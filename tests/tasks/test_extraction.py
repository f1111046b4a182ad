import re
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lotinterp.errors import InputError
from lotinterp.tasks import instructions
from lotinterp.tasks.extraction import KINDS, extract_answer
from lotinterp.tasks.knights.roles import read_roles
from lotinterp.tasks.knights.solutions import Person
from tests.growth import grows_linearly

CHOICES = {
    "C": [
        "Answer: A. Wait... Answer: C",
        "Answer: A. Wait, no, it's C.",
        "Answer: A. Wait, that ignores friction. C is correct.",
        r"\boxed{A} was hasty. The final answer is C.",
        r"Answer: A, or so I thought. $\boxed{\text{C}}$",
        "C",
        "c",
        "(C)",
        "**C**",
        "C. The third one",
        "C) 42",
        r"\boxed{C}",
        r"\boxed{\textbf{(C) } 12}",
        r"\[ \boxed{\mathrm{C}} \]",
        "Answer: Ｃ",
        "answer: c",
        "ANSWER: $C$",
        "Answer: 𝐂",
        "Answer - C",
        "Answer C",
        '{"answer": "C"}',
        "<answer>C</answer>",
        "**Answer:**\r\n\r\n**C. A vitamin**",
        "### Final Answer\n✅ C",
        "The answer is option (C), not B.",
        "The correct answer is therefore C because A fails.",
        "The answer to this question is C.",
        "Answer: C, A is a trap.",
        "Answer: C\n\nAnswer A is wrong, and answer B too.",
        "Answer: C\n\nA tempting but wrong answer is B.",
        "Answer: C. If the answer is B, the ball would rise.",
        "Answer: C. Is the answer B? No.",
        "Answer: C\nAnswer: Because of the above.",
        "Answer: C\n\nA is correct as a statement, so it is no exception.",
        "Answer: C. Why it is the best choice:\n\n- **Option A** fails.\n- **Option B** too.\n- **Option C** works.",
        "Answer: B and C. The most fitting answer for a school test is **C. Length**.",
        "Answer: It rises, so **C. Higher**.\n\nOption D describes going south.",
        "Option A is incorrect. Option C is correct. Option D is wrong.",
        "Option A fails.\nThis leaves option C.",
        "Both factors matter, making **C** the correct answer.",
        "I choose C.",
        "The answer is **C. Tin**.\n\n- **Option A:** no\n- **Option B:** no\n- **Option C:** yes",
        "Answer: (C) False, True",
        "**Answer: C** Not conserved",
        "The answer is most likely C.",
        "The answer is not A but C.",
        "答案不是A，而是C",
        "Answer: A. Actually, C.",
        "Answer: C. Wait, let me check. A is correct only at rest.",
        "Answer: C. Some say the answer is A.",
        "Answer: C. At first the answer is A, but that is wrong.",
        "Answer: C\n\nWhy not the other answer: option A ignores mass.",
        "I'd go with C.",
        "So it is C.",
        "Die richtige Antwort ist C.",
        "Antwort C ist richtig.",
        "La bonne réponse est la C.",
        "Réponse\u00a0: C",
        "La respuesta correcta es la opción C.",
        "A resposta correta é a letra C.",
        "La risposta corretta è C.",
        "Jawaban yang benar adalah C.",
        "Jibu sahihi ni C.",
        "Idahun: C",
        "Правильный ответ — C",
        "الإجابة الصحيحة هي (ج)",
        "والإجابة: C",
        "सही उत्तर C है।",
        "उत्तर: (सी)",
        "উত্তরঃ গ",
        "答案是C。",
        "所以正确答案为 **C**",
        "【答案】C",
        "故选：C",
        "正解は「Ｃ」です。",
        "정답은 C입니다.",
    ],
    "A": [
        "Answer: A",
        "Answer: A because it is heavier.",
        "The answer is A since B fails",
        "Answer: (a)",
        "Answer: A 5 kg",
    ],
    "E": [
        "The answer is D. Wait, no. The answer is E.",
        "Logo, a resposta é E.",
        "La risposta è E perché pesa di più.",
        "Resposta: e",
        "Svaret är B. Vänta, nej, det är E.",
        "Antwort: B. Moment, die Antwort muss E sein.",
        "答案是B。等等，应该是E。",
        "Answer: B. No, it's E.",
        "Cevap B değil, E.",
        "Die Antwort ist nicht B, sondern E.",
        "答えはBではなく、Eです。",
        "**E) 40 m**",
        "I would pick **E**.",
    ],
    "H": [
        "Option H is correct.",
        "First I tried (B).\nBut the value matches option (H).",
        "(B) gives 4, which is too small.\nSo it has to be H.",
        "Svaret är H.\n\nAlternativ A är fel, och B gäller bara i vakuum.",
        "Правильный ответ: **H**. Вариант A описывает другое явление.",
        '{"answer": "H", "confidence": 0.8, "runner_up": "B"}',
        '```json\n{\n  "reason": "B is too small",\n  "final_answer": "H"\n}\n```',
        "Answer: H\n\nQuestion: Which gas is the lightest?\nA. argon\nB. helium\nAnswer: B",
        "<|begin_of_box|>H<|end_of_box|>",
        "Answer: H) Vitamin D",
        "Antwort: H) Falsch",
        "Answer: H. Both A and B",
        "Answer: H rather than B",
    ],
    None: [
        r"\boxed{A} or \boxed{C}",
        "Answer: A, or maybe C",
        "Answer: A) 12 or C) 14",
        "I don't think the answer is C.",
        "Sorry, but I gave up.",
        "Es ist reich an Vitamin C.",
        "",
        "Answer: Because the sky is blue.",
        "Answer: A ball falls faster.",
        "Answer: A car.",
        "The answer is a matter of taste.",
        "Answer: I don't know.",
        "Réponse : C'est difficile.",
        "Réponse : À mon avis, rien.",
        "Answer: B-cells",
        "Answer: E. coli",
        "Answer: A or C",
        "Answer: B. Wait. Answer: (A) and (C)",
        "Answer: A, B, C or D",
        "The answer is not B.",
        "Answer: B?",
        "Water boils at 100 °C.",
        "It is rich in vitamin C.",
        "A. red\nB. green\nC. blue\nD. black",
        "Answer:\nA. red\nB. green\nC. blue\nD. black",
        "Option B is incorrect.",
        r"\boxed{}",
        r"\boxed{42}",
    ],
}
NUMBERS = {
    "18": [
        "18",
        "Answer: 17. Wait... Answer: 18",
        "Answer: 17. Wait, it's 18.",
        r"\boxed{17}, no: \boxed{18}",
        r"\boxed{\$18.00}",
        r"\boxed{18 \text{ cm}^2}",
        r"\boxed{18^\circ}",
        r"\boxed{9 \times 2 = 18}",
        r"\boxed{\dfrac{36}{2}}",
        "\\boxed{18}\n\nThat is for 3 days.",
        "Answer: 18 m²",
        "Answer: 18%",
        "Answer: USD18",
        "Answer: Rs.18",
        "Answer: 18 km/h",
        "Answer: 18 (9 eggs at $2)",
        "Answer: 18 eggs in 3 days",
        "Answer: 18, because 9 and 9 make it.",
        "Answer: 18, not 17.",
        "Answer: 8 pens cost $18.",
        "Answer: After 3 days she has **18** of the 20.",
        "Answer: 20 - 2 = 18",
        "Answer: She starts with 20 eggs. She eats 2. So 18 remain.",
        "Answer: The car costs 18.",
        "Answer: " + "so " * 133 + "18.",
        "Since she eats 2, she has 18.",
        "He pays 18 dollars for 7 days.",
        "**Answer: 18** in **3** days",
        "Answer:\n- 18 eggs",
        "Answer - 18",
        "### Answer\n\n**How many are left after 3 days?**\n\n**18**",
        "Answer: 18. If the answer is 17, one is left over.",
        "Answer: 18\n\nI hope this answer helps with all 3 parts.",
        "So she makes $18 every day.",
        "She has 18 left.\n\nAsk me if you need more.",
        "9 + 9\n#### 18",
        "উত্তর: ১৮টি",
        "उत्तर: १८ रुपये",
        "الإجابة: ١٨",
        "సమాధానం: ౧౮",
        "คำตอบคือ ๑๘ บาท",
        "答えは１８個です。",
        "答案是18，3天的总数。",
        "答案：18千克",
        "Ответ: 18 рублей",
        '{"answer": 18, "confidence": 0.75}',
        '{"steps": 4, "final_answer": "18", "unit": "m", "p": 0.5}',
        '{\n  "answer": 18,\n  "confidence": 95\n}',
        "Answer: 18, confidence: 0.8",
        "She has 18 left.\nConfidence: 90%",
        "Answer: 18\nConfidence in this answer: 90%",
        "So he can take the bus 18 times with his savings of $54.",
        "The answer is 18.\n\nQ: Tom has 4 hats and buys 3. How many has he?\nA: 4 + 3 = 7. The answer is 7.",
        "Die Antwort ist 18.\nFrage: Tom hat 4 Hüte und kauft 3. Wie viele hat er?\nAntwort: 7",
        "答えは18です。\n\n問題：帽子が4つあり、3つ買いました。全部でいくつですか？\n解答：答えは7です。",
        "Let me answer this.\n\nQuestion: Tom has 9 hats and buys 9. How many has he?\nAnswer: 18",
        "Svaret är 17. Vänta, det är 18.",
        "Cevap 18'dir.",
        "Answer:\nShe starts with 20 eggs.\nShe eats 2.\nSo 18 remain.",
        "**Lösung:**\nSie hat 20 Eier.\n\nAlso bleiben 18.",
        "Answer: She has 18 left.\n\nCheck: 18 and 2 make 20.",
    ],
    "-5": ["Answer: -5", "Answer: −5 °C", "Answer: -$5", "Answer: $-5", r"\boxed{-\frac{10}{2}}", "答案是-5", "-5"],
    "0": ["Answer: 0", "Answer: -0.0"],
    "0.5": ["Answer: .5", "Answer: 1/2", "Answer: ½", "Answer: 0,500", "الإجابة: ٠٫٥", r"\boxed{5 \times 10^{-1}}"],
    "2.5": ["Answer: 2½", r"\boxed{2\frac{1}{2}}", "Answer: 2 1/2", "Answer: 2,5"],
    "125000": [
        "Answer: 125,000.",
        "Answer: 1,25,000",
        "Answer: 125\u202f000 €",
        "Answer: 125'000",
        r"\boxed{125{,}000}",
        r"\boxed{125\,000}",
        r"\boxed{125,\!000}",
        "答え：12万5千円",
        "答え：１２５，０００円",
        "答案：12.5万",
        "정답: 12만 5000원",
        "Answer: 1.25 lakh",
        "Answer: 125 thousand",
        "Answer: 1.25e5",
        "الإجابة: ١٢٥٬٠٠٠",
    ],
    None: [
        "",
        "I cannot tell.",
        "Answer: unknown",
        "Answer: 17 or 18",
        "Answer: 17-18",
        "Answer: 1, 2, 3",
        "Is it 18?",
        "Step 3: think again",
        r"\boxed{4\sqrt{2}}",
        r"\boxed{2^{10}}",
        r"\boxed{3i}",
        "Answer: 17 eggs or 18 eggs",
        "I do not know whether it is 18.",
        "18 is wrong.",
        "Answer: 1/0",
        "Answer: 1.2.3",
        "Answer: " + "9" * 5000,
    ],
}


def cases(table):
    return [pytest.param(text, expected, id=text[:40]) for expected, texts in table.items() for text in texts]


@pytest.mark.parametrize(("text", "expected"), cases(CHOICES))
def test_choice(text, expected):
    assert extract_answer(text) == expected


@pytest.mark.parametrize(("text", "expected"), cases(NUMBERS))
def test_number(text, expected):
    assert extract_answer(text, "number") == expected


@pytest.mark.parametrize(
    ("written", "language", "expected"),
    [
        ("1,250", "en", "1250"),
        ("1,250", "German", "1.25"),
        ("1.250", "en", "1.25"),
        ("1.250", "pt-BR", "1250"),
        ("1.250", "es-MX", "1.25"),
        ("1.250,5", "en", "1250.5"),
        ("1,250.5", "de", "1250.5"),
        ("1,250,000", "fr", "1250000"),
        ("1 250,500", "en", "1250.5"),
        ("2.5", "ru", "2.5"),
    ],
)
def test_the_language_settles_only_what_is_ambiguous(written, language, expected):
    assert extract_answer(f"Answer: {written}", "number", language) == expected


@given(
    st.decimals(-(10**9), 10**9, places=2),
    st.sampled_from([("en", ",", "."), ("de", ".", ","), ("fr", "\u202f", ","), ("ar", "٬", "٫"), ("zh", "", ".")]),
    st.sampled_from("0०০౦๐٠０"),
    st.sampled_from(["Answer: {}", r"\boxed{{{}}}", "Answer: 7\nFinal answer: **{} kg**.", "It comes to {}."]),
)
def test_any_number_in_any_convention_comes_back(value, convention, zero, frame):
    language, group, mark = convention
    table = {ord(","): group, ord("."): mark} | {ord("0") + digit: ord(zero) + digit for digit in range(10)}
    written = f"{value:,f}".removesuffix(".00").translate(table)
    assert Decimal(extract_answer(frame.format(written), "number", language)) == value


PIECES = ["Answer", ":", " ", "\n", "\\boxed{", "}", "**", "A", "c", "1", "0", ",", ".", "-", "/", "万", "e", "(", ")"]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=30).map("".join))
def test_any_text_gives_a_plain_answer_or_none_and_a_later_answer_wins(text):
    assert extract_answer(text) in [None, *"ABCDEFGHIJ"]
    assert re.fullmatch(r"-?[0-9]+(\.[0-9]*[1-9])?", extract_answer(text, "number") or "0")
    assert extract_answer(f"{text}\n\nAnswer: D") == "D"
    assert extract_answer(f"{text}\n\nAnswer: 47", "number") == "47"


@pytest.mark.parametrize(("kind", "answer"), [("choice", "B"), ("number", "42")])
def test_the_label_that_each_prompt_asks_for_is_read(kind, answer):
    for language, instruction in getattr(instructions, kind.upper()).items():
        label = re.search(r"[\"«„「“] ?([^\"«„「“]+[:：])", instruction)[1]
        assert extract_answer(f"{label} {answer}", kind, language, finished=False) == answer, language
        assert extract_answer(instruction, kind, language) is None, language


@pytest.mark.parametrize(
    "piece",
    [
        "Answer: ",
        "答案是",
        "\\boxed{",
        "1,",
        "9",
        " \t",
        "\n ",
        "*",
        "(",
        "́",
        "Ann knight ",
        "wait, A ",
        "\\boxed{1}, ",
        "svar är 1 ",
        "\nQ: is it 1 or 2 now?\nA: ",
        "A B ",
        "a b ",
        "not 1 ",
        "x+",
    ],
)
def test_time_is_linear_in_repetitive_text(piece):
    def read(length):
        text = piece * (length // len(piece)) + "x"
        for kind in KINDS:
            extract_answer(text, kind)
        read_roles(text, [Person(("Ann",), True)])

    assert grows_linearly(read, 4_000, 32_000)


def test_the_prompt_gives_the_options():
    many = "Which?\n" + "\n".join(f"{letter}) {number}" for number, letter in enumerate("ABCDEFGHIJKLMN"))
    assert extract_answer("Answer: M", prompt=many) == extract_answer("It has to be M.", prompt=many) == "M"
    assert extract_answer("Answer: M") is None
    cars = "Car B is behind car D. Which is faster? (A) the first (B) the second"
    assert extract_answer("It has to be G.", prompt=cars) is None
    assert extract_answer("Nothing is known about car B.", prompt=cars) is None
    assert extract_answer("Answer: A. Wait. Answer: G", prompt=cars) == "G"


def test_a_cyrillic_letter_is_read_by_the_prompts_alphabet():
    assert extract_answer("Ответ: В", prompt="Что?\nA. да\nB. нет\nC. оба") == "B"
    assert extract_answer("Ответ: В", prompt="Что?\nА. да\nБ. нет\nВ. оба") == "C"


def test_the_questions_own_numbers_are_not_its_result():
    reply = "Amsar ita ce tuffa 18 cikin kwanaki 3."
    assert extract_answer(reply, "number", prompt="Tuffa 6 kowace rana. Nawa ne cikin kwanaki 3?") == "18"


def test_a_made_up_question_is_known_by_the_heading_of_the_prompts_examples():
    reply = "\\boxed{18}\n\nTambaya: Ali yana da 4, ya sayi 3. Nawa ne?\nAmsa: \\boxed{7}"
    assert extract_answer(reply, "number", prompt="Tambaya: 9 da 9?\nAmsa:") == "18"


def test_bad_arguments_are_input_errors():
    with pytest.raises(InputError, match="Did you mean 'number'"):
        extract_answer("1", "numbers")
    with pytest.raises(InputError, match="from text"):
        extract_answer(None)
