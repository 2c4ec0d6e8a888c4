"""The model card: what a bundle was taught, and from what."""

from teascout.training.run import Plan


def model_card(name: str, plan: Plan) -> str:
    recipe = plan.recipe
    detector, classifier = recipe.detector, recipe.classifier
    lines = [
        f"# Model card: {name}",
        "",
        f"Trained with the `{recipe.preset}` preset, seed {recipe.seed}, on {plan.photos} photos",
        f"of {plan.scenes} scenes. It knows only these classes. `run.json` holds the recipe.",
        "",
        "| Class | Labelled training leaves |",
        "|---|---|",
        *(f"| {label} | {count} |" for label, count in zip(plan.classes, plan.leaves, strict=True)),
        "",
        f"- Detectors: {' and '.join(detector.attention)}, width {detector.width}, "
        f"{detector.size_px} px, {detector.schedule.epochs} epochs.",
        f"- Classifier: {classifier.size_px} px crops, {classifier.views} views of a leaf, and "
        f"{recipe.forest.trees} trees whose weights were fitted on the validation leaves.",
        *(f"- The data's `{alias}` is its `{own}`." for alias, own in plan.aliases.items()),
    ]
    if plan.start:
        lines.append(
            f"- It started from the bundle `{plan.start}`, and keeps that one's features, "
            "forest and remembered leaves; that one's card applies too."
        )
    elif recipe.pretrained:
        sources = filter(None, (detector.shared_backbone, classifier.trunk))
        lines += [f"- Pretrained weights: `{source}` from timm." for source in sources]
    if not plan.boxes_digest:
        lines.append("- Only the classifier was trained; the detectors are that bundle's.")
    elif recipe.segmenter:
        lines.append(
            f"- Model-labelled data: `{recipe.segmenter}` outlined the leaves in photos that had "
            "only some boxed. Those outlines taught where leaves are, and nothing of their health."
        )
    if detector.simulated_share or classifier.simulated_share:
        lines.append(
            f"- Simulated: {detector.simulated_share:.0%} of the detectors' pictures and "
            f"{classifier.simulated_share:.0%} of the classifier's crops."
        )
    if classifier.strong_augmentation:
        lines.append(
            "- Painted dead patches taught it `damaged` beside the real ones, and drawn clutter "
            "what is no leaf."
        )
    if plan.credit:
        lines += ["", "## Data", "", plan.credit]
    return "\n".join(lines) + "\n"
