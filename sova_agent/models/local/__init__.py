"""The embedded model: weights, engine and LangChain adapter."""
