"""How well a detector does on labelled requests.

ranking   the metrics of any scores against labels
measure   runs a detector and gathers them, with families and mistakes, as an `Evaluation`
wording   its figures as text, for `terminal` and for `report`, which adds `charts`
"""
