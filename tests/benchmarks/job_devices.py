"""The GPU paths, and how the Numba step scales with cores."""

import os

from quality import quality

import embzoo

SKIPGRAM = "split|del|win5|dyn|sub1e-4-rule=word2vec|sppmi-k5|cds|sgns-d300"
GPU_JOBS = {
    "sgns": SKIPGRAM,
    "cbow": SKIPGRAM.replace("sgns", "cbow"),
    "sghs": "split|del|win5|dyn|sub1e-4-rule=word2vec|sghs-d300-epochs2",
    "svd": "split|del|win5|dyn|sub1e-4|ppmi|cds|svd-d300-eig0.5",
    "glove": "split|del|win10|harm|glove-d100-epochs15-xmax10|w+c",
}


def fitted(bench, spec, method, **settings):
    """A model built in this process, and the record of its factorizer."""
    model = embzoo.build(spec, bench.corpus(), registry=bench.new_home(), cache=False, **settings)
    return model, next(step for step in model.manifest["steps"] if step["name"] == method)


def words_per_second(model, step):
    """In the epochs after the first, which also compiles."""
    later = step["facts"]["epoch_seconds"][1:]
    return model.manifest["corpus"]["tokens"] * len(later) / sum(later)


def bench_gpu(bench, methods=tuple(GPU_JOBS)):
    """Each factorizer twice on the GPU; the second run has its programs compiled."""
    import jax

    jax.config.update("jax_compilation_cache_dir", str(bench.new_home()))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    for method in methods:
        (first, cold), (model, step) = (
            fitted(bench, GPU_JOBS[method], method, device="gpu") for _ in "12"
        )
        line = f"{method:6} stage {cold['seconds']:.2f} s, compiled {step['seconds']:.2f} s"
        if epochs := step["facts"].get("epoch_seconds"):
            line += (
                f", epochs {sum(epochs):.2f} s, {words_per_second(model, step) / 1e6:.0f}M words/s"
            )
        same = first.manifest["files"] == model.manifest["files"]
        score = quality(bench.data, model.words, model.vectors)
        print(f"{line}, quality {score:.3f}, same bytes {same}", flush=True)


def bench_cores(bench):
    """Skip-gram's Numba step on 1, 2, 4, ... cores."""
    speeds = {}
    for threads in (2**power for power in range(os.cpu_count().bit_length())):
        built = fitted(bench, f"{SKIPGRAM}-epochs2", "sgns", device="cpu", threads=threads)
        speeds[threads] = words_per_second(*built)
        speed, gain = speeds[threads] / 1e6, speeds[threads] / speeds[1]
        print(f"{threads:3} threads: {speed:5.1f}M words/s, {gain:.1f} times one", flush=True)
