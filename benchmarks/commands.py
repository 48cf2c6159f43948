"""The command line on files, from one URL to the paper's ten million."""

from benchmarks import peers
from benchmarks.inputs import lines, varied_attacks, varied_log, varied_urls, write_lines
from benchmarks.measuring import URLSIFT, report, run

LOG_LINES = 5_000_000
TRAINING_URLS = 10_000_000
URLS_PER_ATTACK = 1000


def start_up(data, peer_folder, scratch):
    one = write_lines(scratch / "one.txt", [b"/item?id=7'+or+1=1--"])
    run(*URLSIFT, "score", one)
    report("urlsift --help", run(*URLSIFT, "--help"))
    report("urlsift score, one URL", run(*URLSIFT, "score", one))
    for log in sorted((data / "logs").glob("*.log.gz")):
        report(f"urlsift scan {log.name}", run(*URLSIFT, "scan", log))


def logs(data, peer_folder, scratch):
    log, out = write_lines(scratch / "access.log", varied_log(data), LOG_LINES), scratch / "out"
    start = write_lines(scratch / "start.log", varied_log(data), LOG_LINES // 10)
    goaccess = run("goaccess", log, "--log-format=COMBINED", "--no-progress", "-o", "json")
    report(f"GoAccess, {LOG_LINES:,} lines", goaccess)
    report(
        "urlsift score, the first tenth", run(*URLSIFT, "score", start, "--format=jsonl", out=out)
    )
    for form in ("table", "jsonl", "csv"):
        score = run(*URLSIFT, "score", log, "--format", form, out=out)
        ratio = goaccess.seconds / score.seconds
        report(f"urlsift score --format {form}", f"{score}, {ratio:.1f}x", "5x, 600 MB")
    scan = run(*URLSIFT, "scan", log)
    report("urlsift scan", f"{scan}, {goaccess.seconds / scan.seconds:.1f}x", "1x, 2,000 MB")


def training(data, peer_folder, scratch):
    suite = data / "suites/standard"
    urls, attacks = lines(suite / "traffic.txt.gz"), lines(suite / "attacks.txt.gz")

    def inputs(count):
        return (
            write_lines(scratch / "traffic.txt", varied_urls(urls), count),
            write_lines(scratch / "attacks.txt", varied_attacks(attacks), count // URLS_PER_ATTACK),
        )

    def train(traffic, known, *options):
        return run(*URLSIFT, "train", traffic, "--attacks", known, "--out", scratch / "m", *options)

    few = TRAINING_URLS // 200  # the baseline keeps every URL in memory
    baseline = peers.train_baseline(peer_folder, *inputs(few), scratch / "baseline")
    report(f"scikit-learn baseline, {few:,} URLs", baseline)
    tenth = train(*inputs(TRAINING_URLS // 10))
    report(f"urlsift train, {TRAINING_URLS // 10:,} URLs", tenth)
    files = inputs(TRAINING_URLS)
    whole = train(*files)
    report(f"urlsift train, {TRAINING_URLS:,} URLs", whole, "2,000 MB")
    ratio = (baseline.seconds / few) / (whole.seconds / TRAINING_URLS)
    report("  against the baseline's rate", f"{ratio:.0f}x", "25")
    report("  against the time of a tenth", f"{whole.seconds / tenth.seconds:.1f}x", "at most 11")
    report("  with --preset paper", train(*files, "--preset", "paper"), "6,000 MB")
