"""Files for `benchmarks.commands`, whose process must stay small: each function imports what it needs."""

import gzip
from dataclasses import replace

ZONE = "Europe/Berlin"
ISO = "%Y-%m-%d %H:%M:%S"
SOURCE = 'sources: [{name: loggers, mqtt: {url: "mqtt://127.0.0.1:1883", topics: ["scada/#"]}}]\n'


def _long(wide, by):
    rows = wide.unpivot(index="time", variable_name="tag").sort(by, maintain_order=True)
    return rows.with_columns(quality=192)


def _paired(wide):
    columns = ((wide["time"].alias(f"{tag} time"), wide[tag]) for tag in wide.columns[1:])
    return wide.select(column for pair in columns for column in pair)


FORMS = {
    "Wide CSV": lambda wide, file: wide.write_csv(file, datetime_format=ISO),
    "The same, gzipped": lambda wide, file: file.write(
        gzip.compress(wide.write_csv(datetime_format=ISO).encode(), 1)
    ),
    "Wide CSV, `31.12.2024;1,5`, newest first": lambda wide, file: wide.reverse().write_csv(
        file, separator=";", decimal_comma=True, datetime_format="%d.%m.%Y %H:%M"
    ),
    "Long CSV": lambda wide, file: _long(wide, "time").write_csv(file, datetime_format=ISO),
    "Long CSV, by tag": lambda wide, file: _long(wide, "tag").write_csv(file, datetime_format=ISO),
    "The same, quoted, `12/31/2024 11:55 PM`": lambda wide, file: _long(wide, "tag").write_csv(
        file, datetime_format="%m/%d/%Y %I:%M %p", quote_style="always", line_terminator="\r\n"
    ),
    "Paired CSV": lambda wide, file: _paired(wide).write_csv(file, datetime_format=ISO),
    "Wide Parquet": lambda wide, file: wide.write_parquet(file),
    "Long Parquet": lambda wide, file: _long(wide, "time").write_parquet(file),
    "Workbook": lambda wide, file: wide.select(
        wide["time"].dt.replace_time_zone(None), *wide[:, 1:]
    ).write_excel(file),
}


def write_history(folder, days, forms):
    """A generated town's 24 meters at 5 minutes, in local time, with its meters table and config."""
    import polars as pl

    from monitor.domain.times import DAY
    from simulators.files import write_meters
    from simulators.town import generate_town

    town = generate_town(8, meters=24)
    block = town.simulation().run(days * DAY)
    time = pl.Series("time", block.time).cast(pl.Datetime("us", "UTC")).dt.convert_time_zone(ZONE)
    wide = pl.DataFrame(block.readings, [meter.tag for meter in town.meters], orient="row").insert_column(
        0, time
    )
    write_meters(folder / "meters.csv", town.meters)
    (folder / "config.yaml").write_text(
        f"site: town\ntimezone: {ZONE}\nmeters: meters.csv\nanalysis: {{step: 5m}}\n"
    )
    paths = {form: folder / f"{days} days {at}" for at, form in enumerate(forms)}
    for form, path in paths.items():
        with path.open("wb") as file:
            FORMS[form](wide, file)
    return paths


def write_model(path, nodes):
    from simulators.town import generate_town

    generate_town(8, nodes=nodes).write_inp(path)


def write_sites(folder):
    from simulators.files import write_meters
    from simulators.town import generate_town

    town = generate_town(8)
    city = [replace(town.meters[at % len(town.meters)], tag=f"M{at}", element="") for at in range(10_000)]
    for name, meters, model in [("town", town.meters, "network: {inp: town.inp}\n"), ("city", city, "")]:
        (folder / name).mkdir()
        heard = [replace(meter, source="loggers", address=f"scada/{meter.tag}") for meter in meters]
        write_meters(folder / name / "meters.csv", heard)
        (folder / name / "config.yaml").write_text(f"site: {name}\nmeters: meters.csv\n{SOURCE}{model}")
    town.write_inp(folder / "town/town.inp")


def write_table(path, rows, columns):
    """Columns that share a few causes, with a cell in a thousand empty."""
    import numpy as np
    import polars as pl

    draw = np.random.default_rng(8)
    values = draw.normal(size=(rows, 5)) @ draw.normal(size=(5, columns)) + draw.normal(
        0, 0.1, (rows, columns)
    )
    values[draw.random(values.shape) < 0.001] = np.nan
    pl.DataFrame(values.round(4), orient="row", nan_to_null=True).write_csv(path)
