"""Runs llama.cpp's OpenAI-compatible server: `llama_server.py GGUF_PATH PORT CHAT_TEMPLATE`."""

import sys
import threading

import xllamacpp

if __name__ == "__main__":
    params = xllamacpp.CommonParams()
    params.model.path, params.chat_template = sys.argv[1], sys.argv[3]
    params.hostnames, params.port, params.n_ctx = ["127.0.0.1"], int(sys.argv[2]), 4096
    # With more threads, llama.cpp is many times slower on a busy machine.
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = 1
    server = xllamacpp.Server(params)
    threading.Event().wait()
