"""The commands' arguments and help. Each imports its work late, so that --help is quick."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import App, CycloptsError, Parameter, validators

from .. import __version__
from .messages import remark
from .options import ClassifyJob, Job, Matching, Metric, QueryDialect, QueryJob, Source, names

app = App(
    name="nearwood",
    version=__version__,
    help="Exact nearest neighbours in tables (CSV, TSV, Excel, Parquet, GeoJSON, NPY) and point "
    "clouds (LAS, LAZ, PLY, PCD, PTS, XYZ). - reads a table from standard input.\n\n"
    "Example: nearwood query shops.csv customers.csv -k 1 --keep name",
    help_format="markdown",  # which fills paragraphs, where plain text keeps each line break
    default_parameter=Parameter(negative=()),
    result_action="return_value",
)

Split = Literal["midpoint", "cycle", "variance"]

_POSITIVE = Parameter(validator=validators.Number(gte=1))
_K = Parameter(name=["-k", "--neighbors"], validator=validators.Number(gte=1))
_OUTPUT = Parameter(name=["-o", "--output"])
_SOURCE, _QUERY_DIALECT, _MATCHING = Source(), QueryDialect(), Matching()


def run(arguments: Sequence[str] | None) -> int:
    try:
        app(arguments, exit_on_error=False, print_error=False)
    except CycloptsError as error:
        error.verbose = False
        remark(f"nearwood: {' '.join(str(error).split())}")
        return 2
    return 0


@app.command(sort_key=1)
def query(
    data: Path,
    queries: Path | None = None,
    /,
    *,
    k: Annotated[int | None, _K] = None,
    radius: str | None = None,
    keep: str | None = None,
    keep_query: str | None = None,
    output: Annotated[Path | None, _OUTPUT] = None,
    scheduler: str | None = None,
    matching: Matching = _MATCHING,
    source: Source = _SOURCE,
    query_dialect: QueryDialect = _QUERY_DIALECT,
) -> None:
    """Find each query's nearest rows, all within a radius, or the nearest within it.

    The result is a table query,rank,index,distance. Rows are numbered from 0, ranks from 1.

    Example: nearwood query shops.csv customers.csv -k 1 --keep name -o nearest.csv

    Parameters
    ----------
    data
        The points to search: a table, a point cloud or a saved tree.
    queries
        The points to ask about. Without it, each row's neighbours among the others.
    k
        How many neighbours.
    radius
        Every row at most this far away. For latitude and longitude: 500m, 25km, 3mi. For RA and
        Dec: 0.5deg, 2arcmin, 1arcsec.
    keep
        Columns of the matched row to add, as a,b,c, or "all".
    keep_query
        Columns of the query to add, or "all".
    output
        A .csv, .tsv, .xlsx or .parquet file, or a scan of the queries: .las, .laz or .ply. By
        default, CSV on standard output.
    scheduler
        The address of a Dask scheduler to run on. The inputs must then be Parquet.
    """
    job = QueryJob(
        data=data,
        queries=queries,
        output=output,
        source=source,
        scheduler=scheduler,
        query_dialect=query_dialect,
        k=k,
        radius=radius,
        keep=names(keep),
        keep_query=names(keep_query),
        matching=matching,
    )
    from .query import run

    run(job)


@app.command(sort_key=2)
def classify(
    train: Path,
    queries: Path | None = None,
    /,
    *,
    label: str | None = None,
    k: Annotated[int, _K] = 5,
    weights: Literal["uniform", "distance"] = "uniform",
    plot: Path | None = None,
    output: Annotated[Path | None, _OUTPUT] = None,
    scheduler: str | None = None,
    source: Source = _SOURCE,
    query_dialect: QueryDialect = _QUERY_DIALECT,
) -> None:
    """Predict a label by the vote of the nearest rows, or measure how well that works.

    Example: nearwood classify penguins.csv --label species --columns all --scale -k 9

    Parameters
    ----------
    train
        Labelled points: a table, a point cloud or a saved tree.
    queries
        Rows to write again with a column "predicted". Without it, the leave-one-out accuracy
        for each k up to K, and the confusion matrix of the best.
    label
        The column of TRAIN to predict. A saved tree remembers it.
    k
        How many neighbours vote.
    weights
        With "distance", a vote counts 1 / distance.
    plot
        Without QUERIES, draw the accuracy and the confusion matrix: .png, .svg or .pdf.
    output
        A .csv, .tsv, .xlsx or .parquet file for the predictions, or else for the accuracies.
        Predictions also go to .las, .laz or .ply.
    scheduler
        The address of a Dask scheduler to run on. The inputs must then be Parquet.
    """
    job = ClassifyJob(
        data=train,
        queries=queries,
        output=output,
        source=source,
        scheduler=scheduler,
        query_dialect=query_dialect,
        label=label,
        k=k,
        weights=weights,
        plot=plot,
    )
    from .classify import run

    run(job)


@app.command(sort_key=3)
def cluster(
    data: Path,
    /,
    *,
    radius: str,
    min_points: Annotated[int, _POSITIVE] = 1,
    plot: Path | None = None,
    output: Annotated[Path | None, _OUTPUT] = None,
    scheduler: str | None = None,
    source: Source = _SOURCE,
) -> None:
    """Group the rows that steps of at most a radius connect, or find DBSCAN's clusters.

    The result is DATA with a column "cluster": numbers from 0, and -1 for a row in none.

    Example: nearwood cluster scan.laz --radius 0.5 --min-points 10 -o clusters.laz

    Parameters
    ----------
    data
        The points: a table, a point cloud or a saved tree.
    radius
        The longest step within a cluster. It may have a unit, as in query.
    min_points
        Only a row with so many in reach, itself included, extends a cluster.
    plot
        Draw the clusters from above: .png, .svg or .pdf.
    output
        A .csv, .tsv, .xlsx, .parquet, .las, .laz or .ply file. By default, CSV on standard output.
    scheduler
        The address of a Dask scheduler to run on. DATA must then be Parquet.
    """
    from .cluster import run

    run(Job(data=data, output=output, source=source, scheduler=scheduler), radius, min_points, plot)


@app.command(sort_key=4)
def shape(
    data: Path,
    /,
    *,
    k: Annotated[int | None, _K] = None,
    radius: str | None = None,
    toward: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    output: Annotated[Path | None, _OUTPUT] = None,
    scheduler: str | None = None,
    source: Source = _SOURCE,
) -> None:
    """Find the normal at each point, and how much its surroundings are a line or a plane.

    The result is DATA with nx, ny, nz, linearity, planarity, sphericity, curvature and neighbors.

    Example: nearwood shape scan.laz -k 16 -o normals.ply

    Parameters
    ----------
    data
        The points, in 2-D or 3-D: a table, a point cloud or a saved tree.
    k
        Take so many nearest points, the point itself included.
    radius
        Take the points at most this far away.
    toward
        A point, such as the scanner's 0,0,1.5, for the normals to face. By default they point up.
    output
        A .csv, .tsv, .xlsx, .parquet, .las, .laz or .ply file. By default, CSV on standard output.
    scheduler
        The address of a Dask scheduler to run on. DATA must then be Parquet.
    """
    from .shape import run

    run(Job(data=data, output=output, source=source, scheduler=scheduler), k, radius, toward)


@app.command(sort_key=5)
def thin(
    data: Path,
    /,
    *,
    spacing: str | None = None,
    count: Annotated[int | None, _POSITIVE] = None,
    output: Annotated[Path | None, _OUTPUT] = None,
    scheduler: str | None = None,
    source: Source = _SOURCE,
) -> None:
    """Keep an evenly spread part of the rows, in their order and with all their columns.

    Example: nearwood thin scan.laz --spacing 0.1 -o thinned.laz

    Parameters
    ----------
    data
        The points: a table, a point cloud or a saved tree.
    spacing
        Keep a row unless an earlier kept one is at most this far away. It may have a unit.
    count
        Keep so many: the first row, and then always the farthest from all that are kept.
    output
        A .csv, .tsv, .xlsx, .parquet, .las, .laz or .ply file. By default, CSV on standard output.
    scheduler
        The address of a Dask scheduler to run on. DATA must then be Parquet.
    """
    from .thin import run

    run(Job(data=data, output=output, source=source, scheduler=scheduler), spacing, count)


@app.command(sort_key=6)
def build(
    data: Path,
    /,
    *,
    output: Annotated[Path, _OUTPUT],
    label: str | None = None,
    split: Split | None = None,
    source: Source = _SOURCE,
) -> None:
    """Save a tree, which then serves as DATA or TRAIN.

    It remembers its columns, metric, scaling and labels.

    Example: nearwood build scan.laz --label classification -o scan.tree

    Parameters
    ----------
    data
        The points to store: a table or a point cloud.
    output
        Where to save the tree.
    label
        A column to store with the points, for classify or for --keep.
    split
        By default midpoint, which searches fastest. The others are the textbook's.
    """
    from .build import run

    run(data, output, source, label, split)


@app.command(sort_key=7)
def info(tree: Path, /) -> None:
    """Describe a saved tree.

    Example: nearwood info scan.tree

    Parameters
    ----------
    tree
        A file from nearwood build, or from KDTree.save.
    """
    from .build import describe

    describe(tree)


@app.command(sort_key=8)
def explain(
    data: Path,
    /,
    *,
    point: Annotated[str, Parameter(allow_leading_hyphen=True)],
    k: Annotated[int, _K] = 1,
    split: Split | None = None,
    label: str | None = None,
    output: Annotated[Path | None, _OUTPUT] = None,
    label_all: bool = False,
    source: Source = _SOURCE,
) -> None:
    """Print the tree and each step of one search, and draw them.

    Example: nearwood explain examples/six.csv --point 2,4.5 -o search.png

    Parameters
    ----------
    data
        The points to search: a table, a point cloud or a saved tree.
    point
        The query's coordinates, as 8.5,1.
    k
        How many neighbours.
    split
        By default cycle: the textbook tree, which takes the axes in turn. A saved tree keeps its
        own rule unless you give one.
    label
        A column to print beside each point.
    output
        A picture of a 2-D search: .png, .svg or .pdf, or .gif to see it step by step.
    label_all
        Label every point in the picture, and not only those that the search measures.
    """
    from .explain import run

    run(data, point, k, split, label, output, label_all, source)


@app.command(sort_key=9)
def warmup(*, metric: list[Metric] | None = None, float32: bool = False) -> None:
    """Compile the kernels ahead of time, for containers and clusters.

    Example: nearwood warmup --metric euclidean --metric cosine

    Parameters
    ----------
    metric
        A metric to compile for; repeat it for more. By default, euclidean and geographic.
    float32
        Also compile for float32 points, which Python callers may have.
    """
    from .warmup import run

    run(metric or ["euclidean", "geographic"], float32)
