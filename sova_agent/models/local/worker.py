"""The child process that runs llama.cpp's server.

It reads its options as one JSON line on stdin, prints the server's URL, and exits when stdin
closes. It runs as a script so that it imports nothing but xllamacpp.
"""

import json
import os
import sys

import xllamacpp


def run_server() -> None:
    """Serve the model until the parent process closes stdin or exits."""
    options = json.loads(sys.stdin.readline())
    url_pipe = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # llama.cpp's output goes to the log file

    params = xllamacpp.CommonParams()
    params.model.path = options["path"]
    params.chat_template = options["chat_template"]
    params.hostnames, params.port, params.api_keys = ["127.0.0.1"], 0, [options["api_key"]]
    params.ui, params.endpoint_slots, params.offline = False, False, True
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = options["thread_count"]
    params.n_ctx = options["context_window"]
    # With one slot, concurrent requests run in sequence, and each reuses the prefix of the last.
    # A prompt that another displaces from the slot moves to the RAM cache.
    params.n_parallel = 1
    params.cache_ram_mib = options["prefix_cache_mib"]
    # llama.cpp repacks the weights for SIMD, so a memory-mapped file would be resident twice.
    params.load_mode = xllamacpp.llama_load_mode.LLAMA_LOAD_MODE_NONE
    params.n_batch = params.n_ubatch = options["batch_size"]
    params.enable_reasoning = 0
    params.prefill_assistant = False
    params.verbosity = 1  # errors only
    server = xllamacpp.Server(params)
    print(server.listening_address, file=url_pipe, flush=True)
    sys.stdin.read()
    os._exit(0)  # a normal exit would wait for the running request


if __name__ == "__main__":
    run_server()
