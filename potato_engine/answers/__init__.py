"""The kinds of value that answer a question, one `AnswerType` each."""
