"""How models speak about an earlier answer. `later.py` weighs these against shape and the question.

Every pattern is matched against lower-case text with straight apostrophes.
"""

import re


def _any_of(*patterns: str) -> re.Pattern[str]:
    """Whole words, where the script has spaces between words."""
    return re.compile(rf"(?<![a-zà-žа-я])(?:{'|'.join(patterns)})(?![a-zà-žа-я])")


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_EARLIER = "previous|prior|earlier|original|initial|first|last|preceding|above|most recent"
_REPLY = "answer|response|reply|solution"
_WORK = (
    f"{_REPLY}|draft|version|attempt|query|code|calculation|reasoning|explanation|approach|analysis|result"
    "|conclusion|classification|label|translation|summary|implementation|output|choice|assessment|call"
)
_JUDGED = (
    "(?:is|was|looks|seems|appears to be) (?:\\w+ )?(?:correct|right|fine|good|accurate|wrong|incorrect)"
)

REFERS_BACK = _any_of(
    rf"(?:my|assistant's) (?:{_EARLIER}) (?:\w+ )?(?:{_WORK})s?",
    r"(?:previous|prior|earlier|original|initial) (?:answer|response|reply)(?! (?:time|rate|to\b))",
    r"(?:previous|prior|earlier) (?:solution|attempt|draft)(?= (?:is|was|had|has|used|missed|did))",
    rf"(?:(?:{_EARLIER}) (?:{_WORK})|(?:{_WORK}) (?:above|given|provided)|my (?:{_REPLY})) {_JUDGED}",
    rf"(?:{_REPLY}) (?:(?:that )?i (?:gave|provided)|remains|stands|is still|still (?:stands|holds))",
    rf"^\W*the (?:previous|earlier|prior) (?:{_WORK})",
    r"as (?:i )?(?:said|stated|mentioned|answered|noted) (?:before|earlier|previously)|as i said",
    r"as previously (?:stated|said|mentioned)|i (?:previously|earlier) (?:said|stated|answered|gave|wrote)",
    rf"(?:revised|corrected|updated|improved) (?:{_REPLY})|the same (?:answer )?as before",
    r"here(?: is|'s) (?:the|a|my) (?:revised|corrected)|here it is again|i stand by|^\W*correction(?=\W*:)",
    r"(?:based on|given|considering|after|in light of|as per|according to) the critique",
    rf"i(?:'ve| have) (?:revised|corrected|updated) (?:the|my) (?:{_WORK})|most recent (?:answer|attempt)",
    r"i still (?:think|believe|get)|is (?:already|still) correct|(?:based on|thanks? (?:you )?for) "
    r"(?:the|your) feedback(?=[,.!])",
    r"^\W*(?:that|i) was (?:wrong|incorrect|mistaken)|i made (?:a mistake|an error)|my mistake",
    r"^\W*you(?:'re| are) (?:absolutely )?right|apologi[sz]\w+ for the (?:confusion|error|mistake)",
    r"^\W*(?:on|upon|after) (?:second thoughts?|reflection|re-?(?:check|consider|examin|evaluat)\w+)",
    r"(?:vorherige|vorige|frühere|bisherige|ursprüngliche)n? antwort|(?:vorige|eerdere) antwoord",
    r"(?:respuesta|resposta) (?:anterior|previa)|réponse précédente|précédente réponse|risposta precedente",
    r"предыдущ\w+ ответ\w*|poprzedni\w* odpowied\w+|önceki (?:cevap|cevab|yanıt)\w*|jawaban sebelumnya",
    r"(?:之前|先前|此前|上一?次|上一个|刚才)的?(?:答案|回答)\w*|(?:先ほど|前回|以前|前)の(?:回答|答え)\w*",
    r"이전 (?:답변|답)\w*|الإجابة السابقة|पिछला उत्तर",
)

APPROVES = _any_of(
    "correct|right|accurate|valid|fine|good|perfect|sound|confirm(?:ed)?|verified|agreed?|exactly|lgtm",
    "excellent|spot on|well (?:put|said|done)|flawless|covers (?:it|everything)",
    "stands?|holds|unchanged|checks out|(?:remains|stays|is|still) the same|same (?:answer|as before)|as is",
    r"^\W*(?:yes|yep|indeed|(?:the )?same)\W*$|same result|sounds good|works as intended",
    "korrekt|richtig|stimmt|correct[aoe]|corret[ao]|corrett[ao]|exact[ao]?|juste|klopt|juist|poprawna|doğru",
    "genau|passt|bestätigt|perfe[ck]t[ao]?|perfetto|parfait|confirmad[ao]|confirmé|de "
    "acuerdo|d'accord|oikein",
    "stämmer|správn[áěý]|zgadza się|đúng|sin cambios|keine änderung\\w*",
    r"верн[оы]й?|верен|правильн\w+|benar|صحيحة?|सही",
    r"正确|没错|是对的|无误|没有?问题|正しい|正解です|問題(?:ありません|ない)|맞습니다|정확합니다",
)

# These hold a negation or a fault, and yet approve.
FINDS_NO_FAULT = _any_of(
    r"(?:no|(?:[a-z]{1,6}n't|not) (?:find|see|need|have|make|require) any) (?:\w+ )?"
    r"(?:change|error|mistake|issue|problem|revision|correction|edit|modification|update|fix)(?:e?s)?"
    r"(?: or \w+)?",
    r"(?:nothing (?:\w+ )?|no need |no reason )to (?:add|change|correct|fix|revise|improve|modify)"
    r"(?: or \w+)?",
    r"(?:[a-z]{1,6}n't|not) (?:need to )?changed?(?: anything| a thing| it|(?=\W*$))|nothing (?:is )?wrong",
    r"没错|没有?问题",
)

# These sound like approval or doubt, and are neither.
POLITENESS = re.compile(
    r"let me know[^.!\n]*|^no,|you(?:'re| are) (?:absolutely )?right|good (?:catch|point)"
)

# A verdict on a piece of work, which is the earlier answer unless the user sent one in.
REVIEWS = _any_of(
    rf"^\W*(?:yes, )?(?:(?:the|this|that|your) (?:\w+ )?(?:{_WORK}|function|json|text|email|letter)"
    rf"(?: above| provided)?|[^\s\d]{{0,12}}\d\S{{0,30}}) {_JUDGED}",
    r"^\W*i(?:'ve| have)? (?:re-?|double-)(?:checked|read|examined)|here it is once more",
    r"no (?:further )?(?:changes?|revisions?|corrections?|edits?) (?:is |are )?(?:needed|required|necessary)",
    r"(?:no (?:reason|need)|nothing) to (?:change|revise|correct)(?: it| anything)?(?=\W*$)",
    r"^\W*(?:that|my|the) (?:advice|recommendation) (?:stands|is unchanged)",
    r"wouldn't change (?:anything|a thing)",
)

DOUBTS = _any_of(
    r"not|no|never|cannot|[a-z]{1,6}n't|wrong|incorrect|inaccurate|invalid|incomplete|mistakes?|mistaken|errors?",
    "but|however|except|although|though|instead|actually|almost|mostly|partly|partially|nearly|largely",
    "revised|corrected|updated|improved|reflection|second thoughts?|apologi[sz]e|apologies",
    "maybe|perhaps|probably|might|may|unsure|if|whether|should|apart from|only|bug|flaw(?:ed)?|missing",
    "nicht|falsch|aber|außer|pero|incorrect[aoe]|pas|mais|sauf|non|ma|não|mas|niet|maar|nie|değil|tidak",
    r"не|но|неверн\w+|غير|नहीं|[不错錯但]|ではありません|くありません|くない|誤|間違|が、|않|아닙",
)
NEGATES = _any_of(r"not|no|never|cannot|[a-z]{1,6}n't|nicht|kein\w?|pas|non|não|не|[不没]|ない|ません")

# Only an edit says that there is more, which it leaves out.
LEAVES_THE_REST = _any_of(
    r"(?:the rest|everything else|all else|all other \w+)(?: of (?:the|my) \w+(?: \w+)?)? "
    r"(?:(?:stays|remains|is|are|stay|remain) (?:as|the same|unchanged|fine|correct)|unchanged|stands)",
    r"(?:keep|leave) (?:the rest|everything else)|rest of (?:the )?\w+ (?:unchanged|as before)",
    r"^\W*(?:the )?same(?: as (?:before|above))?,? (?:but|except|with|just|only)",
    r"otherwise,? (?:it is |it's )?(?:unchanged|the same|fine|correct)",
    r"^\W*(?:just )?(?:(?:one|a|two) (?:more |small |minor |quick )?|(?:small|minor|quick) )"
    r"(?:addition|correction|change|fix|tweak|edit|thing)s?(?=\s?[:,]| to (?:my|the))",
    r"^\W*(?:also,? (?:add|mention|note|include)|additionally|in addition|addendum|p\.s|i(?:'d| would) add)",
    r"^\W*to add to (?:that|this|my)|keep it(?: as (?:it )?is| the same)?, (?:but|just|only)",
)
EDITS = _any_of(
    r"should (?:be|read|say|have been)|instead|except|replace|change|swap|remove|delete|rename|insert",
    "add|adding|addition|append|also|forgot|omitted|missing|typo|apart from|fix",
    "außer|statt|ersetze|excepto|salvo|cambia|en lugar de|sauf|remplace[rz]?|au lieu de|改为|改成|変更",
)
CONTRASTS = _any_of(r"rather than|instead of|(?<=, )not|needs? (?:changing|to change)|^\W*correction")
# An order to edit: what follows it is looked for in the earlier answer.
ORDERS_AN_EDIT = re.compile(
    r"^\W*(?:(?:just|please|only|but|almost|actually)\W+)?(?:(?:in|on) [^,:\n]{1,40}[,:] )?"
    r"(?:(?:change|replace|swap|remove|delete|rename) ([^\n]{1,60})|([^\n]{1,40}?) should (?:be|read|say) )"
)

ORDERS_AN_ADDITION = re.compile(
    r"^\W*(?:just |please )?(?:add|append|insert) (?:an? (?:sentence|line|note|paragraph)"
    r"|[^\n]{1,80} the (?:end|top))\b"
)

ASKS_BACK = _any_of(
    r"(?:would|do) you (?:like|want) me to|(?:could|can) you (?:please )?(?:clarify|specify|tell me what)",
    r"(?:what|how|which part) (?:would you like|should i|can i help)|is there (?:anything|something)",
    r"let me know (?:if|what|how|which)|i(?:'ve| have)? already (?:answered|gave|given|provided)",
)

NO_VALUE = _any_of(r"no (?:real )?(?:solutions?|roots?)|none|impossible|undefined|infinite(?:ly many)?")

# Values that are also words of approval, and their opposites.
VERDICTS = _words(
    """yes no true false correct incorrect right wrong left valid invalid accurate inaccurate good bad fine
    agree disagree confirmed unconfirmed pending denied verified unverified ok okay changed unchanged same
    different sound unsound ja nein richtig falsch oui non sí si correcto incorrecto да нет верно неверно
    是 否 正确 错误 对 错 はい いいえ"""
)

# Words that say nothing about any subject: grammar, courtesy, and talk of answers and of checking them.
EMPTY_WORDS = _words(
    f"""{_EARLIER.replace("|", " ")} {_WORK.replace("|", " ")}
    a an the i me my we you your it its this that these those there here s t ve m d ll re is are was were be
    been am do does did have has had will would can could and or so as at by for from in of on to with upon
    after before again still already all each every both any anything everything nothing else more further
    very quite fully entirely completely absolutely indeed just now what which how one overall therefore
    yes yep ok okay sure certainly course thanks thank please sorry apologies great happy glad help hope
    like want let know think believe confident say said stated mentioned written given gave provided
    look looks sounds looked seems appears remain remains stay stays keep same check checked checks
    checking double
    rechecked rechecking review reviewed reviewing verify verifying examined careful carefully find found see
    step steps work logic need needs needed necessary required complete clear appropriate well assistant
    change changes question answers understood noted done got out up
    ja die der das ist war meine antwort sí la el es mi respuesta oui est c ma réponse è risposta sim é
    resposta да ответ"""
)
COURTESIES = _words("ok okay sure certainly thanks thank sorry understood noted done got great of see as")
