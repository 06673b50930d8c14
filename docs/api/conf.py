"""Sphinx's settings for the API reference, which `make docs` builds from the docstrings."""

project = "nearwood"
extensions = ["sphinx.ext.autodoc", "sphinx.ext.napoleon"]
default_role = "code"  # as backticks mean in Markdown
html_show_copyright = False
html_theme_options = {"page_width": "1200px", "sidebar_width": "280px"}
toc_object_entries_show_parents = "hide"

autodoc_typehints = "none"  # the docstrings give types, and shapes too
autodoc_member_order = "bysource"
autodoc_default_options = {
    "members": True,
    "special-members": "__call__",
    # The estimators inherit `fit` and the like. What these bases give is documented elsewhere.
    "inherited-members": "BaseEstimator, tuple",
    "exclude-members": "get_metadata_routing, set_fit_request, set_score_request",
}
suppress_warnings = ["ref.ref", "ref.term"]  # scikit-learn's docstrings point into its own guide
strip_signature_backslash = True  # or `classes_` would lose its underscore
napoleon_custom_sections = [("Attributes", "params_style")]  # which allows `i, j : int`
napoleon_use_param = False
napoleon_use_rtype = False
