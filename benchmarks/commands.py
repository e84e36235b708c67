"""Commands on a file, from the start of the process to its end."""

from benchmarks.bench import Cost, mtlkt, step

STUDENTS = 2_500


def replay(bench):
    """mtlkt replay, trained models, start included"""
    (log, events), models = bench.simulated_log(STUDENTS), bench.models
    with step("Timing replay"):
        return Cost(events, *mtlkt("replay", log, "--models", models, "--out", bench.folder / "replayed.parquet"))


def send(bench):
    """mtlkt send --kafka, start included"""
    (log, events), kafka = bench.simulated_log(STUDENTS), bench.new_topics(partitions=4)
    with step("Timing send"):
        return Cost(events, *mtlkt("send", log, "--kafka", kafka.servers, "--prefix", kafka.prefix, "--partitions", 4))
