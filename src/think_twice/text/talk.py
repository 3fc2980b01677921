"""A reply's words, sorted into talk about an answer and the subject itself. `later.py` weighs them.

The lists hold single words, of which `*` takes any ending. English is the fullest.
"""

import re
from functools import cached_property

from think_twice.text.answers import comparable, is_sentence
from think_twice.text.code import split_code
from think_twice.text.conclusions import find_conclusion

_EDGE = 400  # Characters. A reply speaks of an earlier one as it opens or closes.
_MAX_READ = 10_000  # Characters at each end of a text in which words are looked up.
_UNSPACED = "\u3040-\u30ff\u4e00-\u9fff\uac00-\ud7af"  # Chinese, Japanese and Korean.
_WORD = re.compile(rf"[{_UNSPACED}]+|\d+(?:[.,]\d+)*|[^\W\d_{_UNSPACED}]+(?:'[a-z]{{1,2}}\b)?")
_IS_UNSPACED = re.compile(f"[{_UNSPACED}]")
_QUOTATION = re.compile(r'"[^"\n]{1,300}"|“[^”\n]{1,300}”|`[^`\n]{1,300}`')


class Words:
    def __init__(self, listed: str) -> None:
        words = listed.split()
        self.whole = frozenset(word for word in words if not word.endswith("*"))
        self.stems = tuple(word[:-1] for word in words if word.endswith("*"))
        self.unspaced = tuple(filter(_IS_UNSPACED.match, words))

    def found_in(self, words: list[str]) -> set[str]:
        found = {word for word in words if word in self.whole or word.startswith(self.stems)}
        runs = " ".join(filter(_IS_UNSPACED.match, words))
        return found | {each for each in self.unspaced if runs and each in runs}


LOOKS_BACK = Words(
    """previous* prior earlier original* initial* above before already again still same identical unchanged
    revis* corrected correction* updated improved reiterat* recheck* reconsider* reflection critique
    feedback recent sorry apolog* mentioned said stated quoted kept keeping stands remains stick* second
    re double vorherig* vorig* früher* bisherig* ursprünglich* bereits nochmal* erneut bleib* gesagt
    entschuldig* anterior* antes previ* dije indiqué disse mantengo mantenho sigue disculp* desculp*
    revisad* novamente précédent* déjà toujours maintiens désolé* precedent* prima detto già ribadisco
    scus* eerder* nog предыдущ* ранее прежн* прошл* уже выше извин* poprzedni* wcześniej* önceki
    sebelumnya السابقة पिछला 之前 先前 此前 上一 刚才 上面 上述 原来 仍然 再次 重新 抱歉 先ほど 前回 以前
    前の 改めて 再度 上記 이전 앞서 다시 기존 위의"""
)
SPEAKS_AS_I = Words(
    "i i'm i've i'd i'll my me myself ich mein* je j'ai ma mi minha mia mijn я мой моё моя 我"
)
APPROVES = Words(
    """correct correctly right accurate* valid fine good great perfect sound confirm* verified agree*
    exactly lgtm covers excellent spot flawless stand stands holds unchanged same identical happy
    satisfied confident keep keeping kept stick* works faithful appropriate matches korrekt richtig
    stimmt genau passt bestätig* bleib* unverändert correcta correcto corret* exact* exat* certa certo
    juste klopt juist perfe* parfait conferm* mantengo mantenho maintiens bien acuerdo d'accord poprawn*
    doğru oikein stämmer správn* zgadza đúng верн* верен правильн* подтвержда* benar صحيح* सही 正确 没错
    对的 无误 正しい 正解 そのまま 맞습니다 정확"""
)
DOUBTS = Words(
    """not no never cannot isn't wasn't aren't don't doesn't didn't can't won't wrong* incorrect* inaccurate
    invalid incomplete mistake* misread error* bug* flaw* missing missed forgot* overlook* disregard but
    however except although instead actually almost mostly partly partially nearly largely revised
    corrected updated improved reflection maybe perhaps probably might unsure should apart rather nicht
    falsch fehler* aber außer pero erreur* erro errad* pas mais sauf non sbagli* não mas niet maar nie
    değil tidak не но неверн* ошиб* غير नहीं 不 错 錯 但 ではありません くない 誤 間違 않 아닙 잘못"""
)
EDITS = Words(
    """should ought instead except replac* chang* swap* switch remov* delet* drop renam* insert* add adding
    addition additionally addendum append* also forgot* omitted missing missed typo fix tweak* edit*
    correction* rather rest remainder remaining else otherwise make move set shorten mention include
    update adjust* außer statt anstatt ersetz* änder* ergänz* streich* excepto salvo cambia* reemplaz*
    sustitu* añad* agreg* resto demás lugar vez troqu* substitu* acrescent* sauf remplac* lieu reste
    ajout* supprim* invece sostitu* aggiung* vervang* вместо замен* остальн* добав* исправ* 改为 改成
    换成 替换 其余 其他 补充 変更 直して 追加 それ以外 대신 나머지 바꿔 바꾸 추가"""
)
# Grammar, courtesy, and the names for an answer and for checking one.
FILLER = Words(
    """a an the we you your it its it's this that that's these those there there's here here's is are was
    were be been am do does did have has had will would can could and or so as at by for from in of on to
    with upon after all each every both any anything everything nothing more further very quite fully
    entirely than if completely absolutely indeed just now what which how one overall therefore yes yep
    ok okay sure certainly course thanks thank please glad help hope like want let know think believe say
    written given gave provided look* sound* seems appears remain stay* check* review* verify* examined
    careful* find found see need* necessary required complete clear well assistant* question understood
    noted done got out up them they answer* response reply solution draft version attempt query code
    calculation reasoning explanation approach analysis result conclusion classification label
    translation summary implementation output choice assessment call step* work first last having ja die
    der das ist war antwort sí la el es respuesta oui est réponse risposta sim resposta да ответ* 答案
    回答 答え 답변"""
)
_TALK = (LOOKS_BACK, SPEAKS_AS_I, APPROVES, DOUBTS, EDITS, FILLER)

# These hold a negation or a fault, and yet approve.
_FINDS_NO_FAULT = re.compile(
    r"\b(?:no|nothing|not|\w{2,6}n't|without"
    r"|keine?n?|nichts|sin|sem|nada|sans|aucune?|rien|non|nessuna?|не|нет|без)"
    r"(?: [\w']+){0,4}? (?:chang|error|mistak|issue|problem|revis|correctio|to correct|edit|modif|updat"
    r"|fix|bug|add|improve|wrong|different|änder|fehler|cambi|alter|corrig|ajout|измен|ошиб)\w*(?: or \w+)?"
    r"|(?:没有?|无需|不需要?|不用)[^，。]{0,4}?(?:问题|错误?|修改|更改)"
    r"|(?:問題|修正|変更|誤り|間違い)[^、。]{0,8}?(?:ありません|ない|不要)"
    r"|(?:수정|문제|변경|오류)[^.]{0,10}?없\w*"
)
_JUDGES_THE_OTHERS = re.compile(
    r"\b(?:the|all|every) others? (?:\w+ ){0,2}(?:is|are|was|were|looks?|stands?)\b"
)
# These sound like approval or doubt, and are neither.
_NEUTRAL = re.compile(
    r"(?:let me know|feel free|(?:though|but) i can|if you(?:'d| would)? )[^.!\n]*|^no,"
    r"|(?:sorry|apolog)[^,.!]*, but|but (?=feel free)"
    r"|the (?:correct|right) (?:answer|option|choice)"
)


class Text:
    def __init__(self, text: str) -> None:
        self.text = text.strip()

    @cached_property
    def lower(self) -> str:
        return _lowered(_edges(self.text, _MAX_READ))

    @cached_property
    def words(self) -> list[str]:
        return _WORD.findall(self.lower)

    @cached_property
    def subject(self) -> set[str]:
        return stems(self.words)

    @cached_property
    def source(self) -> str:
        return find_conclusion(self.text).source

    @cached_property
    def code(self) -> str:
        fenced = "\n".join(code for _, code in split_code(self.text)[1])
        return fenced or (self.text if self.is_artefact else "")

    @property
    def is_artefact(self) -> bool:
        """Code or JSON, which words about it cannot replace."""
        return self.source in ("json", "code")

    @cached_property
    def value(self) -> list[str]:
        """The words of the number, formula or label that it comes to. A sentence has none."""
        if self.is_artefact or is_sentence(self.text):
            return []
        return _WORD.findall(comparable(self.text).value[:_EDGE].lower())

    @cached_property
    def lines(self) -> int:
        return sum(bool(line.strip()) for line in self.lower.splitlines())


class Talk:
    """What a reply says in its own voice: not in code, in a quotation or deep in a long text.

    A word that the question or the earlier answer also uses belongs to the subject, and is not talk.
    """

    def __init__(self, new: Text, *context: Text) -> None:
        prose = _lowered(_QUOTATION.sub('""', _edges(split_code(new.text)[0].strip(), _EDGE)))
        prose, self.finds_no_fault = _FINDS_NO_FAULT.subn(" ", _NEUTRAL.sub(" ", prose))
        self.words, self.context = _WORD.findall(prose), context

    def has(self, kind: Words) -> bool:
        found = kind.found_in(self.words)
        return bool(found and found - {word for each in self.context for word in kind.found_in(each.words)})

    @cached_property
    def doubts(self) -> bool:
        return bool(DOUBTS.found_in(self.words))

    @cached_property
    def approves(self) -> bool:
        return bool(self.finds_no_fault or self.has(APPROVES)) and not self.doubts

    @property
    def judges_the_others(self) -> bool:
        """Then some part is left out of the verdict."""
        return bool(_JUDGES_THE_OTHERS.search(" ".join(self.words)))

    @cached_property
    def looks_back(self) -> bool:
        return bool(self.finds_no_fault or self.has(LOOKS_BACK) or self.has(SPEAKS_AS_I))

    @property
    def speaks_of_an_answer(self) -> bool:
        return self.looks_back or self.approves


def stems(words: list[str]) -> set[str]:
    """What these words are about. In a script without spaces, each pair of characters counts as a word."""
    talk = set().union(*(kind.found_in(words) for kind in _TALK))
    found = set()
    for word in words:
        if _IS_UNSPACED.match(word):
            for each in sorted(talk, key=len, reverse=True):
                word = word.replace(each, " ")
            pairs = (word[index : index + 2] for index in range(len(word) - 1))
            found |= {pair for pair in pairs if " " not in pair and max(pair) > "\u309f"}  # Not kana endings.
        elif word not in talk:
            found.add(word if word[0].isdigit() else word[:5].removesuffix("s"))
    return found


def _edges(text: str, size: int) -> str:
    return text if len(text) <= 2 * size else f"{text[:size]}\n{text[-size:]}"


def _lowered(text: str) -> str:
    return text.lower().replace("’", "'")
