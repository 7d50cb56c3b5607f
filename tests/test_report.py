"""The report and its warnings, on transfers whose outcome is known."""

import torch

import gtl
from gtl.oracles import ExactRatio, paper_pair, sticky_chain
from gtl.report import classifier_statistics, pair_distance
from gtl.training import Split


def test_a_good_transfer_has_no_warning(base, chain_data):
    onepass, classifier = (
        gtl.adapt(base, chain_data[1], chain_data[0], m, steps=200).report for m in ("onepass", "classifier")
    )
    assert onepass.warnings == classifier.warnings == []
    assert (onepass.n_train, onepass.n_held_out, onepass.ruled_out, onepass.accuracy) == (160, 40, 0, None)
    assert classifier.accuracy > 0.95 and classifier.loss_before == onepass.loss_before > onepass.loss_after + 0.8
    assert (classifier.loss_reference, classifier.reference_error) == (onepass.loss_after, onepass.gain_error)
    assert f"{onepass.loss_after:.3f}" in str(onepass) and f"| {onepass.loss_after:.3f} |" in onepass._repr_markdown_()


def test_tokens_that_the_source_cannot_emit_raise_the_overlap_warning():
    def denoiser(tokens):
        return torch.tensor([0.5, 0.5, 0, 0]).log().expand(*tokens.shape, 4)

    denoiser.vocab_size = denoiser.mask_id = 4
    model = gtl.adapt(gtl.Model(denoiser, 6), 2 + sticky_chain(0.5, 2).sample(100, 6, seed=0), steps=20)
    assert model.report.ruled_out == 1 and "overlap" in model.report.warnings[0]


def test_a_cut_that_hides_the_target_raises_the_overlap_warning(base, chain_data):
    report = gtl.adapt(base, chain_data[1], chain_data[0], "classifier", top_n=2, steps=100).report
    assert report.cut_off > 0.5 and "overlap" in report.warnings[0] and "top_n" in report.warnings[0]


def test_no_difference_and_little_data_have_their_own_warnings(base, chain_data):
    (same,) = gtl.adapt(base, paper_pair()[0].sample(100, 12, seed=5), steps=50).report.warnings
    (scarce,) = gtl.adapt(base, chain_data[1][:15], steps=50).report.warnings
    assert "no measurable gain" in same and "too little target data" in scarce and "overlap" not in same + scarce


def test_classifier_statistics_match_their_definitions():
    p, q = sticky_chain(0.4, 2), sticky_chain(0.8, 2)
    source, target = (Split(x, x) for x in (p.sample(2000, 2, 0), q.sample(2000, 2, 1)))
    accuracy, share = classifier_statistics(ExactRatio(p, q), source, target)
    assert abs(accuracy - (0.6 + 0.8) / 2) < 0.02 and abs(share - 1 / (0.8**2 / 0.4 + 0.2**2 / 0.6)) < 0.02


def test_pair_distance_estimates_the_transition_kl():
    p, q = sticky_chain(0.3), sticky_chain(0.6)
    exact = float((q.transition * (q.transition / p.transition).log()).sum(1).mean())
    assert abs(pair_distance(q.sample(500, 20, 0), p.sample(500, 20, 1))[0] - exact) < 0.02
    alike = [pair_distance(q.sample(30, 20, seed), q.sample(500, 20, 99 + seed)) for seed in range(20)]
    assert sum(distance > 3 * noise for distance, noise in alike) <= 1 and max(alike)[0] > alike[0][1] / 2


def test_samples_that_stay_near_the_source_raise_the_overlap_warning(base, chain_data):
    weak, full = (gtl.adapt(base, chain_data[1], gamma=gamma, steps=150).report for gamma in (0.15, 1))
    assert weak.loss_after < weak.loss_before - 5 * weak.gain_error  # the loss alone would be content
    assert "overlap" in weak.warnings[0] and not full.warnings
    assert full.distance_after < 0.05 < 0.6 < weak.distance_after < weak.distance_before
