"""Breaks a running stack twice, and waits for each alert with the rules as they are deployed. About 12 minutes."""

import time

from deploy.local.stack import WORKERS, Failure, Stack, running_stack


def await_alert(stack: Stack, name: str, cause: str) -> None:
    began = time.monotonic()
    stack.wait_until(lambda: name in stack.prometheus.alerts("firing"), f"{name} to fire")
    print(f"{name} fired {time.monotonic() - began:.0f} s after {cause}.", flush=True)


def main() -> None:
    with running_stack() as stack:
        prometheus = stack.prometheus

        def auc() -> list[float]:
            return prometheus.values('mtlkt:auc:reliable{window="1h"}')

        stack.wait_until(auc, "enough answers")
        time.sleep(20)  # For the alerts to be evaluated on them.
        stirred = prometheus.alerts("pending") | prometheus.alerts("firing")
        print(f"AUC is {auc()[0]:.3f}. Pending or firing: {sorted(stirred)}.", flush=True)
        if prometheus.alerts("firing") or stirred & {"MtlktAccuracyFallen", "MtlktDown"}:
            raise Failure("an alert is raised before anything was broken")

        stack.stop("school")
        stack.open_school("--spoil", "--rate=300")
        await_alert(stack, "MtlktAccuracyFallen", "the answers were spoiled")
        print(f"AUC is {auc()[0]:.3f}. Firing: {sorted(prometheus.alerts('firing'))}.", flush=True)

        stack.stop(*WORKERS)
        await_alert(stack, "MtlktDown", "the workers were stopped")


if __name__ == "__main__":
    main()
