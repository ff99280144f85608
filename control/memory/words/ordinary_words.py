"""Words whose capital letter does not make them a name. Mostly English."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _inflected(text: str, *endings: str) -> frozenset[str]:
    def add(word: str, ending: str) -> str:
        if ending == "s" and word.endswith(("s", "sh", "ch", "x")):
            return word + "es"
        if ending in {"s", "ed"} and word[-1] == "y" and word[-2] not in "aeou":
            return word[:-1] + ("ies" if ending == "s" else "ied")
        return (word.removesuffix("e") if ending in {"ed", "ing"} else word) + ending

    return frozenset(add(word, ending) for word in text.split() for ending in ("", *endings))


# Never part of a name.
FUNCTION_WORDS = _words("""
    a about above according across actually after afterwards again against ah all almost along
    already also although always am among an and another any anyone anything anyway apparently are
    around as at aw basically be because been before behind being below besides between both but by
    can cannot could currently dear definitely despite did do does doing dr during each earlier
    either especially even eventually ever every everybody everyone everything except few finally
    for fortunately from fyi generally had haha has have having he hello her here hers hey hi him
    his hmm honestly hopefully how however i if in inside instead into is it its just lately later
    less let lol luckily many maybe me meanwhile might mine more most mostly mr mrs ms much must my
    neither never no nobody none nor normally not nothing now of off often oh ok okay on once one
    only or originally other others otherwise our ours out outside over per perhaps personally
    please plus previously probably prof quite rather really recently regarding sadly several shall
    she should since so some somebody someday someone something sometimes soon sorry still such
    sure than thank thanks that the their them then there therefore these they this those though
    through thus to today together tomorrow tonight too two three four five six seven eight nine
    ten typically under unfortunately unless until up upon us usually very was we well were what
    whatever when whenever where whether which while who whose why with within without would wow
    yeah yes yesterday yet you your yours
    monday tuesday wednesday thursday friday saturday sunday
    mondays tuesdays wednesdays thursdays fridays saturdays sundays
    das dem den der die du ein eine er es ich ihr mein meine sein sie wir
    ce cette elle elles il ils je la le les ma mes mon nous un une vous
    el ella las los mi mis su una yo ela ele eu meu minha os uma het ik mijn
    в мы мой моя на он она они это я
""")

MONTHS = _words("""
    january february march april may june july august september october november december
""")

# Ordinary when they open a sentence: "Call Maria" names only Maria.
OPENERS = _inflected(
    """
    accept add agree allow answer apply approve arrive ask attend avoid believe book bring build
    buy call cancel change check choose close come complain confirm contact cook create dance
    decide decline delete deploy discuss dislike drink drive eat email enjoy ensure escalate expect
    feel find finish fish fix fly follow forget get give go grow handle hate hear help hike hope
    ignore include invite join keep know learn leave like listen live look love make manage meet
    mention move need note offer open own paint pay play prefer promise put reach read receive
    reject remember remind remove renew reply request require resolve return review run say see
    seem send set share ship show sign sound speak spend start stay stop study suggest take talk
    teach tell think travel try turn update use verify visit wait walk want watch wear wish work
    write
    """,
    *("s", "ed", "ing"),
) | _words("""
    allergic based born bought came cancelled found gave getting glad goes got grew interested left
    made married met paid preferred running said saw sent shipped spoke swimming told took went
    will wrote
""")

# Part of a name, but no name alone: "Project Falcon" has nothing to do with "Project Eagle".
COMMON_WORDS = MONTHS | _inflected(
    """
    access account address agent amount animal assistant avenue backup bad balance bank best big
    billing birthday budget bug business car card case cat center centre children city client co
    code coffee college company contract cool corp cost customer data database date day deadline
    delivery department dinner doctor dog east employee error family favorite favourite file first
    flight food friend game good great group happy high home hotel house inc incident invoice issue
    item job kid lake language last life limit llc long ltd lunch manager meeting member memory
    message money month morning movie music name new next nice night north number office old order
    park password patient payment people phone plan policy preference price priority problem
    product production project reason refund release report right road room sale school second
    server service small south sport staff state status street subject summary support system task
    tea team test text thing ticket time total university user version week weekend west year
    """,
    "s",
)
