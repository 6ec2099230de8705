"""The figures that the SEESAW paper reports, in percent. None is its "out of memory"."""

METHODS = ("deepwalk", "walk-gcn", "gbt", "bgrl", "ml-gcn", "grace", "gcn")

TABLE_1 = {
    "cora": (69.33, 70.07, 75.63, 74.33, 71.87, 80.87, 81.4),
    "citeseer": (46.37, 51.77, 56.9, 57.03, 53.07, 69.83, 70.9),
    "pubmed": (60.77, 71.13, 78.63, 77.27, 72.03, 80.5, 79.0),
    "dblp": (81.68, 84.54, 85.07, 84.74, 81.66, 83.25, 85.19),
    "amazon-computers": (88.23, 88.74, 89.15, 88.46, 89.12, 86.3, 91.03),
    "amazon-photo": (92.57, 93.64, 93.07, 93.68, 93.36, 92.07, 91.66),
    "coauthor-cs": (87.69, 90.08, 93.75, 92.92, 92.95, 92.68, 93.23),
    "coauthor-physics": (93.4, 95.83, 95.84, 95.74, 95.19, None, 95.86),
}
TABLE_3 = {
    "cora": (69.45, 69.8, 74.85, 74.31, 67.93, 79.91, 80.34),
    "citeseer": (44.82, 50.21, 54.65, 54.38, 48.39, 65.51, 67.3),
    "pubmed": (58.92, 70.19, 77.79, 76.81, 71.98, 81.45, 78.49),
    "dblp": (76.26, 80.32, 80.44, 81.22, 76.7, 80.89, 81.19),
    "amazon-computers": (86.78, 86.54, 87.21, 85.73, 85.98, 79.92, 89.45),
    "amazon-photo": (91.77, 92.49, 91.3, 92.28, 90.45, 90.31, 88.6),
    "coauthor-cs": (84.25, 86.94, 91.68, 90.97, 89.13, 91.94, 91.4),
    "coauthor-physics": (91.04, 94.42, 94.41, 94.25, 93.57, None, 94.48),
}

# Accuracy of the high- and the low-degree half with all attributes, and then with 1% of them.
TABLE_4 = {"cora": (74.7, 61.0, 35.6, 36.9), "dblp": (87.1, 81.8, 61.7, 32.5)}

# Accuracy and effective dimension ratio at 100%, 1% and 0.01% of the attributes.
TABLE_5 = {
    "walk-gcn": (38.8, 74.2, 26.3, 21.9, 19.0, 1.56),
    "deepwalk": (31.5, 99.6, 31.5, 99.6, 31.5, 99.6),
}
TABLE_8 = {
    "none": (67.8, 96.9, 36.9, 35.5, 32.3, 1.56),
    "random": (68.0, 97.3, 29.9, 67.2, 10.6, 5.08),
    "degree": (69.0, 97.3, 37.3, 35.2, 32.3, 2.34),
}
TABLES_9_AND_10 = {
    "walk-gcn": TABLE_8["none"],
    "walk-appnp": (75.5, 56.3, 42.4, 13.7, 10.6, 0.78),
    "walk-linkx": (65.9, 50.4, 64.6, 49.6, 68.8, 24.2),
}

# Cumulative accuracy on Squirrel up to each node homophily. The paper doesn't name the GNN.
HOMOPHILY = (0.001, 0.005, 0.01, 0.05, 0.1, 0.5, 1.0)
TABLES_6_AND_7 = {
    ("walk-gcn", "with"): (26.88, 26.88, 26.88, 26.73, 25.44, 36.64, 38.75),
    ("walk-gcn", "without"): (30.10, 30.10, 30.10, 30.69, 26.48, 32.20, 33.17),
    ("deepwalk", "with"): (21.86, 21.86, 21.86, 23.23, 26.35, 30.36, 31.54),
    ("deepwalk", "without"): (25.14, 25.14, 25.14, 26.26, 26.71, 29.95, 31.44),
}

# The paper plots Hits@50 without numbers. These are the best in its authors' released log.
BEST_HITS = {"cora": 82.0, "citeseer": 83.5, "pubmed": 69.9}
