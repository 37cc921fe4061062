def answer(item, question):
    return question.labels[len(item["text"]) % 2], 0.5
