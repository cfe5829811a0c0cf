"""Word2vec against gensim: words a second, and accuracy on word analogies."""
