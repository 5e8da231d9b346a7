import numpy as np

from tests.samples import INF, NAN, bools, f32, i32, i64, onnx_op, strings, tf_op

TEXTS = strings([" Hot  tea,\tPLEASE! ", "", "a,,b;", "Éß ΑΣ", ",", "baac\n", "x\vy 12"])
NUMBERS = f32([1.5, NAN, -NAN, -INF, 1e10, -0.0, 1e-5])
EVERY_LENGTH = np.array([bytes((7 * i + 3 * size) % 256 for i in range(size)) for size in range(260)], object)
PATTERNS = [r"a*", r"", r"c$", r"(?m)^|$", r"\s+", r"|a", r"\b\w", r"[^\W\d]{2,}?", r"(?i)t(e)a|(é)", r"\Q,,\E|a{,2}"]
PATTERNS += [r"[[:upper:][:^ascii:]]+", r"[]a-]\x{63}|\101|.\z"]
TOKENS = i32([[1, 1, 3, 3, 3, 7], [8, 6, 7, 5, 6, 8]])
GRAMS = {
    "pool_int64s": [2, 3, 5, 4, 5, 6, 7, 8, 6, 7, 3, 3, 1, 3, 3, 8, 7, 6],
    "ngram_counts": [0, 4, 12],
    "ngram_indexes": [0, 1, 2, 3, 7, 5, 6, 4, 9, 8],
    "max_gram_length": 3,
}

SAMPLES = [
    tf_op("AsString", i64([[-5, 2**62]])),
    tf_op("AsString", bools(3)),
    tf_op("AsString", np.int8([-5, 7]), width=4, fill="0", refuses="onnx"),
    tf_op("AsString", NUMBERS, refuses="onnx"),
    tf_op("AsString", NUMBERS, shortest=True, fill="+", refuses="onnx"),
    tf_op("AsString", NUMBERS, scientific=True, precision=2, width=12, fill="0", refuses="onnx"),
    tf_op("StringToNumber", strings([" 1.5", "-1e3", "inf", "0x10", "nan"])),
    tf_op("StringToNumber", strings(["010", "-9007199254740993 "]), out_type="int64"),
    tf_op("StringJoin", [TEXTS, "!", TEXTS], separator="--"),
    tf_op("Add", TEXTS, strings([["a"], ["b"]])),
    tf_op("ReduceJoin", TEXTS[:6].reshape(1, 2, 3), [1, -1], separator="/", keep_dims=True),
    tf_op("ReduceJoin", TEXTS[:0].reshape(0, 2), 0),
    tf_op("StringLower", TEXTS),
    tf_op("StringUpper", TEXTS[:0]),
    tf_op("StringLower", TEXTS, encoding="utf-8", refuses="onnx"),
    tf_op("StringUpper", TEXTS, encoding="utf-8", refuses="onnx"),
    tf_op("StringStrip", TEXTS, refuses="onnx"),
    tf_op("StringLength", TEXTS, refuses="onnx"),
    tf_op("StringLength", TEXTS, unit="UTF8_CHAR", refuses="onnx"),
    tf_op("StringToHashBucketFast", EVERY_LENGTH, num_buckets=2**63 - 1, refuses="onnx"),
    tf_op("StringSplit", TEXTS, ",; "),
    tf_op("StringSplit", TEXTS, ",;", skip_empty=False),
    tf_op("StringSplit", TEXTS, "", refuses="onnx"),
    tf_op("StringSplitV2", TEXTS, ""),
    tf_op("StringSplitV2", TEXTS, ",", maxsplit=1),
    tf_op("StringSplitV2", TEXTS[:0], "aa"),
    tf_op("StringSplitV2", TEXTS, "", maxsplit=1, refuses="onnx"),
    tf_op("StringSplitV2", TEXTS, "", maxsplit=0, refuses="onnx"),
    tf_op("StaticRegexFullMatch", TEXTS, pattern=r"\w+\s|[a-z,;]*"),
    tf_op("RegexFullMatch", TEXTS, r"(?s).*a.*"),
    tf_op("StaticRegexFullMatch", TEXTS, pattern=r"\pL+", refuses="numpy expansion"),
    tf_op("StaticRegexReplace", TEXTS, pattern="(a*)+", rewrite=r"\1", refuses="numpy expansion onnx"),
    tf_op("StaticRegexReplace", TEXTS, pattern=r"[,\-!-#É]", rewrite=""),
    tf_op("StaticRegexReplace", TEXTS, pattern=r"\s", rewrite=" _"),
    tf_op("RegexReplace", TEXTS, "a", "aa", replace_global=False),
    *[tf_op("StaticRegexReplace", TEXTS, pattern=p, rewrite=r"<\0\\>", refuses="onnx") for p in PATTERNS],
    tf_op("StaticRegexReplace", TEXTS, pattern="(a)|(?P<x>b)", rewrite=r"\2\1\1", refuses="onnx"),
    onnx_op("StringConcat", TEXTS, strings([["é"], [""]])),
    onnx_op("RegexFullMatch", TEXTS, pattern=r"[^!]*"),
    onnx_op("StringSplit", TEXTS[:6].reshape(2, 3), outputs=2, delimiter=","),
    onnx_op("StringSplit", strings([" a  b c ", "", "a "]), outputs=2, maxsplit=1),
    onnx_op("StringNormalizer", strings([["The", "é", "End"]]), stopwords=["the"], locale="C", refuses="open"),
    onnx_op("StringNormalizer", strings(["a"]), stopwords=["a"], is_case_sensitive=1, locale="C"),
    onnx_op("StringNormalizer", TEXTS, case_change_action="UPPER", is_case_sensitive=1, locale="C"),
    onnx_op("TfIdfVectorizer", TOKENS, mode="TF", min_gram_length=1, max_skip_count=2, **GRAMS),
    onnx_op("TfIdfVectorizer", TOKENS[0], mode="IDF", min_gram_length=2, max_skip_count=0, **GRAMS),
    onnx_op(
        "TfIdfVectorizer",
        strings(["a", "b", "a", "?"]),
        mode="TFIDF",
        min_gram_length=1,
        max_gram_length=2,
        max_skip_count=5,
        pool_strings=["a", "b", "a", "a"],
        ngram_counts=[0, 2],
        ngram_indexes=[2, 0, 1],
        weights=[0.5, 2.0, 7.0],
    ),
]
