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
        "| Class | Boxed training leaves |",
        "|---|---|",
        *(f"| {label} | {count} |" for label, count in zip(plan.classes, plan.leaves, strict=True)),
        "",
        f"- Detectors: {' and '.join(detector.attention)}, width {detector.width}, "
        f"{detector.size_px} px, {detector.schedule.epochs} epochs.",
        f"- Classifier: {classifier.size_px} px crops, {classifier.schedule.epochs} epochs, then "
        f"{recipe.forest.trees} trees whose weights were fitted on the validation leaves.",
    ]
    if plan.start:
        lines.append(f"- It started from the bundle `{plan.start}`; that one's card applies too.")
    if not plan.boxed:
        lines.append("- Only the classifier was trained; the detectors are that bundle's.")
    backbones = {detector.shared_backbone, classifier.backbone} - {None}
    if recipe.pretrained:
        lines += [f"- Pretrained weights: `{backbone}` from timm." for backbone in backbones]
    if recipe.segmenter:
        lines.append(
            f"- Model-labelled data: `{recipe.segmenter}` outlined the leaves, unboxed ones too. "
            "Unboxed leaves were presumed healthy unless the classifier came to disagree."
        )
    if classifier.schedule.teacher_gain or detector.schedule.teacher_gain:
        lines.append(f"- Teacher: a backbone also learnt to imitate `{recipe.teacher}`.")
    if detector.simulated_share or classifier.simulated_share:
        lines.append(
            f"- Simulated: {detector.simulated_share:.0%} of the detectors' photos and "
            f"{classifier.simulated_share:.0%} of the classifier's crops."
        )
    if classifier.strong_augmentation:
        lines.append("- Painted blemishes and drawn clutter taught it to answer `unfamiliar`.")
        if recipe.segmenter:
            lines.append("- Lesions from sick training leaves were grafted onto clean ones.")
    if plan.credit:
        lines += ["", "## Data", "", plan.credit]
    return "\n".join(lines) + "\n"
