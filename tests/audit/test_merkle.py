import hashlib
from base64 import b64decode

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from audit import merkle
from audit.checkpoint import Checkpoint, open_checkpoint
from audit.merkle import Frontier, ProofError
from tests.support.world import public_data


def accepts(verify, *arguments):
    try:
        verify(*arguments)
    except ProofError:
        return False
    return True


def hashes(encoded):
    return [b64decode(each) for each in encoded or []]


def test_inclusion_proofs_agree_with_the_public_vectors():
    cases = public_data("merkle/inclusion.jsonl")
    assert len(cases) == 98
    for case in cases:
        leaf, root = hashes([case["leafHash"], case["root"]])
        proof = (case["leafIdx"], case["treeSize"], hashes(case["proof"]))
        assert accepts(merkle.verify_inclusion, leaf, *proof, root) != case["wantErr"], case["file"]


def test_consistency_proofs_agree_with_the_public_vectors():
    cases = public_data("merkle/consistency.jsonl")
    assert len(cases) == 98
    for case in cases:
        proof = (case["size1"], case["size2"], hashes(case["proof"]))
        roots = hashes([case["root1"], case["root2"]])
        assert accepts(merkle.verify_consistency, *proof, *roots) != case["wantErr"], case["file"]


def root_by_definition(entries):
    if len(entries) == 1:
        return hashlib.sha256(b"\0" + entries[0]).digest()
    half = max(2**power for power in range(20) if 2**power < len(entries))
    children = root_by_definition(entries[:half]) + root_by_definition(entries[half:])
    return hashlib.sha256(b"\1" + children).digest()


def test_every_proof_of_every_small_tree_verifies_and_no_other_leaf_does():
    entries = [bytes([number]) for number in range(35)]
    frontier, stored, roots = Frontier(), [], {}

    def read(level, last):
        return stored[last][level]

    for size, entry in enumerate(entries, 1):
        stored.append(frontier.append(merkle.leaf_hash(entry)))
        root = roots[size] = frontier.root()
        assert root == root_by_definition(entries[:size])
        for index in range(size):
            proof = merkle.prove_inclusion(read, index, size)
            merkle.verify_inclusion(stored[index][0], index, size, proof, root)
            assert not accepts(merkle.verify_inclusion, bytes(32), index, size, proof, root)
            proof = merkle.prove_consistency(read, index + 1, size)
            merkle.verify_consistency(index + 1, size, proof, roots[index + 1], root)


def test_a_checkpoint_opens_only_unaltered_and_with_its_key():
    key, head = Ed25519PrivateKey.generate(), Checkpoint("example/log", 7, bytes(32))
    note = head.sign(key)
    assert open_checkpoint(note, key.public_key()) == head
    assert open_checkpoint(note.replace("\n", "\r\n"), key.public_key()) == head
    for forged in (note.replace("\n7\n", "\n6\n"), head.sign(Ed25519PrivateKey.generate()), ""):
        with pytest.raises(ProofError):
            open_checkpoint(forged, key.public_key())
