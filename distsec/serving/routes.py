"""Which routes each kind of model has, and their options. No option names a file."""

ROUTES = {"situation": ("predict", "assess"), "grade": ("grade",), "forecast": ("forecast",)}
OPTIONS = {
    "predict": ("link_header",),
    "assess": (
        *("window", "by", "time", "date_order", "first_hour", "source"),
        *("benign", "levels", "link_header"),
    ),
    "grade": ("name", "sheet", "keep", "spread", "seed"),
    "forecast": (
        *("by", "time", "date_order", "first_hour", "source", "destination"),
        *("label", "blank_class", "link_header"),
    ),
}
