"""The papers that the built-in stages come from."""

BOJANOWSKI = (
    "Bojanowski, Grave, Joulin and Mikolov (2017). "
    "Enriching word vectors with subword information. TACL 5."
)
BOUMA = "Bouma (2009). Normalized (pointwise) mutual information in collocation extraction. GSCL."
CHURCH = (
    "Church and Hanks (1990). Word association norms, mutual information, and lexicography. "
    "Computational Linguistics 16(1)."
)
DEERWESTER = (
    "Deerwester, Dumais, Furnas, Landauer and Harshman (1990). "
    "Indexing by latent semantic analysis. JASIS 41(6)."
)
FARUQUI = (
    "Faruqui, Dodge, Jauhar, Dyer, Hovy and Smith (2015). "
    "Retrofitting word vectors to semantic lexicons. NAACL."
)
HAMILTON = (
    "Hamilton, Leskovec and Jurafsky (2016). "
    "Diachronic word embeddings reveal statistical laws of semantic change. ACL."
)
LEVY_DEPENDENCIES = "Levy and Goldberg (2014a). Dependency-based word embeddings. ACL."
LEVY_SHIFT = (
    "Levy and Goldberg (2014b). Neural word embedding as implicit matrix factorization. NIPS."
)
LGD = (
    "Levy, Goldberg and Dagan (2015). "
    "Improving distributional similarity with lessons learned from word embeddings. TACL 3."
)
MIKOLOV_MODELS = (
    "Mikolov, Chen, Corrado and Dean (2013). "
    "Efficient estimation of word representations in vector space. arXiv:1301.3781."
)
MIKOLOV_PHRASES = (
    "Mikolov, Sutskever, Chen, Corrado and Dean (2013). "
    "Distributed representations of words and phrases and their compositionality. NIPS."
)
PENNINGTON = (
    "Pennington, Socher and Manning (2014). GloVe: Global vectors for word representation. EMNLP."
)
