import zlib


def answer(item, question):
    number = zlib.crc32(item["text"].encode())
    return question.labels[number % 3], 0.5 + number % 7 / 20
