"""Draw the landing page's figure: python -m tools.site.cover."""

from pathlib import Path

import matplotlib.pyplot as plt

import depdata as dd


def main() -> None:
    dd.use_style()
    sleep = dd.load("sleepstudy")
    sleep["own"] = dd.glmm("Reaction ~ Days + (Days | Subject)", sleep).fitted()
    by_day = sleep.pivot(index="Days", columns="Subject")
    population = dd.gee("Reaction ~ Days", sleep, cluster="Subject")

    figure, (left, right) = plt.subplots(1, 2, sharey=True, figsize=(6.4, 3.3))
    left.plot(by_day["own"], color=dd.COLORS["glmm"], linewidth=1.1)
    left.text(0, 450, "Each person:\na mixed model", color=dd.COLORS["glmm"], va="top")
    days = by_day.index.to_frame()
    dd.plot_band(right, days["Days"], population.predict(days), color=dd.COLORS["gee"])
    right.text(0, 450, "The population:\na GEE", color=dd.COLORS["gee"], va="top")
    for ax in (left, right):
        ax.plot(by_day["Reaction"], ".", color=dd.COLORS["data"], markersize=3.5, zorder=0)
        ax.set(xlabel="Day", xticks=[0, 3, 6, 9])
    left.set_ylabel("Reaction time (ms)")
    figure.savefig(Path(__file__).parents[2] / "docs" / "images" / "cover.png", dpi=170)


if __name__ == "__main__":
    main()
