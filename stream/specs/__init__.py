"""What each kind of job can be told. These modules import no heavy library."""
