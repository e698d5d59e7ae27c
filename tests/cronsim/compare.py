"""Gives 3,000 seeded schedules to `elect crontab --check` and to cronsim, around each change of the clocks.

The manual has one difference. When the clocks change, cron keeps the pace of a schedule whose minute or hour starts
with `*`, and elect that of one with 12 or more times a day. Such a schedule is compared in the spelling for which cron
follows elect's rule.
"""

import json
import os
import random
import subprocess
import sys
from datetime import datetime, timedelta, timezone
from itertools import islice
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

ZONES = ["UTC", "Europe/Berlin", "America/New_York", "Australia/Sydney", "Africa/Cairo", "America/Santiago"]
NEW_YEAR = datetime(2025, 1, 1, tzinfo=timezone.utc)
MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()
WEEKDAYS = "sun mon tue wed thu fri sat".split()
chance = random.Random(1)


class MendedCronSim(CronSim):
    """cronsim starts a day at 00:00 even where the clocks skip that, as Cairo's do, and is then an hour off."""

    def advance_day(self):
        has_moved = super().advance_day()
        if self.dt.tzinfo:
            self.dt = self.dt.astimezone(timezone.utc).astimezone(self.dt.tzinfo)
        return has_moved


def field(low, high, stars, names=()):
    def value(number):
        if number - low < len(names) and chance.random() < 0.3:
            return chance.choice([str.lower, str.upper, str.title])(names[number - low])
        return chance.choice(["{}", "{}", "{:02}"]).format(number)

    def item():
        first, last = sorted(chance.randint(low, high) for _ in "ab")
        span = f"{value(first)}-{value(last)}"
        return chance.choice([value(first), value(last), span, f"{span}/{chance.randint(1, 5)}"])

    if chance.random() < stars:
        return "*"
    if chance.random() < 0.25:
        return f"*/{chance.choice([2, 3, chance.randint(1, 2 * high)])}"
    return ",".join(item() for _ in range(chance.choice([1, 1, 2, 3])))


def schedule():
    hour = field(0, chance.choice([3, 23]), 0.2)
    return " ".join([field(0, 59, 0.1), hour, field(1, 31, 0.6), field(1, 12, 0.7, MONTHS), field(0, 7, 0.6, WEEKDAYS)])


def starts(zone):
    """Some times of the year, and more around each change of the clocks."""
    hours = [NEW_YEAR + timedelta(hours=count) for count in range(365 * 24)]
    offset = lambda time: time.astimezone(zone).utcoffset()
    changes = [after for before, after in zip(hours, hours[1:]) if offset(before) != offset(after)]
    around = [change + timedelta(minutes=by) for change in changes for by in (-1500, -121, -61, -31, -1, 29, 59)]
    return around + chance.sample(hours, 3)


def in_elects_spelling(text):
    parsed = CronSim(text, NEW_YEAR)
    if len(parsed.minutes) * len(parsed.hours) >= 12:
        # With seconds in front, cronsim always keeps the pace.
        return f"0 {text}"
    lists = [",".join(map(str, sorted(values))) for values in (parsed.minutes, parsed.hours)]
    return " ".join(lists + text.split()[2:])


def ticks(text, start, zone):
    """In a repeated hour cronsim may give a time that has passed, and after a skipped one the same time twice."""
    last = start.timestamp()
    for tick in MendedCronSim(text, start.astimezone(zone)):
        if tick.timestamp() > last:
            last = tick.timestamp()
            yield last


def expected(text, start, zone):
    respelt = in_elects_spelling(text)
    found = list(islice(ticks(respelt, start, zone), 3))
    if len(CronSim(text, NEW_YEAR).hours) == 1:
        # A day whose only hour is skipped has one tick, when the clocks have jumped.
        hour = next(iter(CronSim(text, NEW_YEAR).hours))
        on_the_hour = islice(ticks(" ".join(["0", str(hour), *text.split()[2:]]), start, zone), 3)
        found += [tick for tick in on_the_hour if datetime.fromtimestamp(tick, zone).hour != hour]
    return sorted(set(found))[:3]


def check(texts, start, zone):
    file = f"CRON_TZ={zone}\n" + "".join(f"{text} /bin/true\n" for text in texts)
    command = ["faketime", "-f", f"{start:%F %T}", sys.argv[1], "crontab", "--check", "--json", "/dev/stdin"]
    done = subprocess.run(command, input=file, stdout=subprocess.PIPE, text=True, env={**os.environ, "TZ": "UTC"})
    return json.loads(done.stdout)


def main():
    compared, wrong, by_the_manual = 0, 0, set()
    for zone in map(ZoneInfo, ZONES):
        texts = [schedule() for _ in range(3000 // len(ZONES))]
        for start in starts(zone):
            for text, line in zip(texts, check(texts, start, zone), strict=True):
                given = [datetime.fromisoformat(tick).timestamp() for tick in line["next"]]
                try:
                    right, as_written = expected(text, start, zone), list(islice(ticks(text, start, zone), 3))
                except CronSimError:
                    # Such as the 30th of February.
                    right = as_written = []
                compared += 1
                if given != right:
                    wrong += 1
                    print(f"{text} in {zone} after {start}: {line['error'] or line['next']}, and not",
                          [str(datetime.fromtimestamp(tick, zone)) for tick in right])
                elif given != as_written:
                    by_the_manual.add((text, zone))
    print(f"{wrong} of {compared} comparisons are wrong. {len(by_the_manual)} schedules differ as the manual says.")
    sys.exit(wrong > 0)


main()
