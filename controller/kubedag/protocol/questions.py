"""How a task asks a person, and gives up its pod until there is an answer.

It ends as `not_yet`, with an XCom under QUESTION_KEY that has the fields of engine.state.questions.Form. `again_at` is
when it stops waiting. The next attempt of its try finds that text in its context as `question`, with any `answer`.
"""

QUESTION_KEY = "kubedag.dev/question"
MAX_QUESTION_BYTES = 64 << 10
