#include <algorithm>
#include <cmath>

#include "base/units.h"
#include "web/pages.h"
#include "web/parts.h"
#include "web/plot.h"

namespace nightbench {
namespace {

struct Stretch {
  const JobSpan* first;
  double end;
  size_t jobs;
};

struct Lane {
  std::vector<Stretch> work;
  std::vector<Stretch> failures;
};

// Jobs of one sweep are drawn as one where no gap between them would show.
void extend(std::vector<Stretch>& stretches, const JobSpan& span, double resolution) {
  const auto last = std::find_if(stretches.rbegin(), stretches.rend(),
                                 [&](const Stretch& stretch) { return stretch.first->sweep == span.sweep; });
  if (last == stretches.rend() || span.start > last->end + resolution)
    return stretches.push_back({&span, span.end, 1});
  last->end = std::max(last->end, span.end);
  ++last->jobs;
}

struct TimeScale {
  double start = HUGE_VAL;
  double end = -HUGE_VAL;

  double length() const { return std::max(end - start, 1.0); }
  std::string percent(double seconds) const { return fmt::format("{:.2f}%", 100 * seconds / length()); }

  Html block(const std::string& classes, const Stretch& stretch, const std::string& what) const {
    const double seconds = std::max(stretch.end - stretch.first->start, 0.0);
    const double width = std::max(seconds, length() / 300);
    return tag("rect." + classes,
               tag("title", fmt::format("{}: {} in {}", stretch.first->sweep_name,
                                        counted(stretch.jobs, what), format_duration(seconds))),
               {{"x", percent(std::min(stretch.first->start - start, length() - width))},
                {"width", percent(width)}});
  }

  Html ticks() const {
    double step = 1;
    for (const double larger :
         {2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14400, 21600, 43200, 86400}) {
      if (length() / step > 5) step = larger;
    }
    Html marks;
    for (int tick = 0; tick < 6; ++tick) {
      const double time = (std::ceil(start / step) + tick) * step;
      if (time > end) break;
      const std::string x = percent(time - start);
      marks += tag("line", {}, {{"x1", x}, {"x2", x}, {"y1", "0"}, {"y2", "5"}}) +
               tag("text", iso_time(time).substr(11, step < 60 ? 8 : 5),
                   {{"x", x}, {"y", "19"}, {"data-time", iso_time(time)}});
    }
    return tag("svg.ticks", marks, {{"aria-hidden", "true"}});
  }
};

}  // namespace

Html timeline(const std::vector<JobSpan>& spans) {
  constexpr size_t kMostLanes = 64;
  constexpr size_t kMostSweepsNamed = 21;
  if (spans.empty()) return {};
  TimeScale scale;
  for (const JobSpan& span : spans)
    scale = {std::min(scale.start, span.start), std::max(scale.end, span.end)};
  std::map<std::pair<std::string, MachineId>, Lane> lanes;
  std::map<SweepId, size_t> colours;
  std::set<std::string> names;
  Html legend;
  bool any_failed = false;
  for (const JobSpan& span : spans) {
    Lane& lane = lanes[{span.machine_name, span.machine}];
    extend(lane.work, span, scale.length() / 300);
    if (span.status != Status::ok) extend(lane.failures, span, scale.length() / 300);
    any_failed = any_failed || span.status != Status::ok;
    if (colours.emplace(span.sweep, colours.size() % kPlotColours).second &&
        colours.size() <= kMostSweepsNamed)
      legend += tag("li", tag(fmt::format("span.swatch.colour{}", colours.at(span.sweep))) +
                              sweep_link(span.sweep, span.sweep_name) +
                              (names.insert(span.sweep_name).second ? "" : " (" + span.sweep.text + ")"));
  }
  if (any_failed) legend += tag("li", tag("span.swatch.failure") + "not ok");
  Html rows;
  size_t drawn = 0;
  for (const auto& [machine, lane] : lanes) {
    if (++drawn > kMostLanes) break;
    Html blocks;
    size_t jobs = 0;
    for (const Stretch& stretch : lane.work) {
      blocks += scale.block(fmt::format("work.colour{}", colours.at(stretch.first->sweep)), stretch, "job");
      jobs += stretch.jobs;
    }
    for (const Stretch& stretch : lane.failures) blocks += scale.block("failure", stretch, "failure");
    rows +=
        tag("div.machine", machine.first) +
        tag("svg.lane", blocks,
            {{"role", "img"}, {"aria-label", fmt::format("{} ran {}", machine.first, counted(jobs, "job"))}});
  }
  return tag("figure", tag("div.timeline", rows + tag("div") + scale.ticks()) + tag("ul.legend", legend)) +
         remark(Html(counted(spans.size(), "job")) + ", from " + time_of(iso_time(scale.start)) + " to " +
                time_of(iso_time(scale.end)) + ", by each machine's own clock." +
                (lanes.size() > kMostLanes
                     ? fmt::format(" The first {} of {} machines are drawn.", kMostLanes, lanes.size())
                     : ""));
}

}  // namespace nightbench
