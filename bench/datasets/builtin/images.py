"""The sets of images. Each comes as its official files, or as {train,test}/<class>/ folders."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

from bench.api import Dataset, NamedTask
from bench.backbones import MODERN_BACKBONE
from bench.core.spec import Array
from bench.datasets.builtin.cifar100_classes import SUPERCLASSES
from bench.datasets.formats import cifar, folders, idx, libsvm, stl

OF_PHOTOGRAPHS = ("flip", "shift", "colour", "cutout")
TORONTO = "https://www.cs.toronto.edu/~kriz/"
FASHION_HOST = "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/"
MNIST_HOST = "https://ossci-datasets.s3.amazonaws.com/mnist/"
LIBSVM = "https://www.csie.ntu.edu.tw/~cjlin/libsvmtools/datasets/multiclass"


class Images(Dataset):
    positive, is_cached, modern_backbone = (), True, MODERN_BACKBONE
    shape: ClassVar[tuple[int, int, int]]
    side: ClassVar[int] = 0  # if given, image folders are reduced to squares of it
    suffixes: ClassVar[Sequence[str]] = ("",)  # of the official editions, the preferred one first

    @classmethod
    def find_files(cls, folder: Path) -> list[Path]:
        """Return all of an edition's files if any is there, so that a missing one is named."""
        editions = [[folder / f"{name}{suffix}" for suffix in cls.suffixes] for name in cls.files]
        if not any(path.is_file() for paths in editions for path in paths):
            return folders.find(folder)
        return [next(filter(Path.is_file, paths), paths[0]) for paths in editions]

    @classmethod
    def recognises(cls, files: list[Path]) -> bool:
        return not folders.is_image(files[0]) or folders.are_named(files, cls.class_folders())

    @classmethod
    def class_folders(cls) -> dict[str, int]:
        """Return the class of each name that a folder of images may have."""
        return {key: at for at, name in enumerate(cls.class_names) for key in (name, str(at))}

    def train(self) -> Any:
        return self._read("train")

    def test(self) -> Any:
        return self._read("test")

    def read_official(self, split: str) -> tuple[Array, Array]:
        raise NotImplementedError

    def _read(self, split: str) -> tuple[Array, Array]:
        if not folders.is_image(self.found_files[0]):
            return self.read_official(split)
        classes = self.class_folders()
        return folders.read(self.folder / split, self.found_files, classes, self.shape, self.side)


class IdxImages(Images):
    files, suffixes = idx.NAMES, (".gz", "")
    shape, official_rows, backbone = (1, 28, 28), (60_000, 10_000), "lenet5"

    @classmethod
    def recognises(cls, files: list[Path]) -> bool:
        if folders.is_image(files[0]):
            return super().recognises(files)
        return idx.is_mnist(files[1]) == (cls.name == "mnist")

    def read_official(self, split: str) -> tuple[Array, Array]:
        return idx.read(*(self.found_files[:2] if split == "train" else self.found_files[2:]))


class FashionMnist(IdxImages):
    name, home = "fmnist", "https://github.com/zalandoresearch/fashion-mnist"
    class_names = (
        "t-shirt/top trouser pullover dress coat sandal shirt sneaker bag ankle_boot".split()
    )
    named_tasks = (
        NamedTask("fmnist1", "F-MNIST-1", (1, 4, 7)),
        NamedTask("fmnist2", "F-MNIST-2", (0, 2, 3, 5, 6, 8, 9)),
        NamedTask("fmnist_shirts", "F-MNIST shirts (5%)", (6,), true_prior=0.05),
    )
    augmentations = ("flip", "shift")
    usual_folders = ("fashion-mnist", "FashionMNIST/raw", "FashionMNIST", "")
    system_folder = Path("/usr/share/datasets/fashion-mnist")
    downloads = {
        f"{FASHION_HOST}train-images-idx3-ubyte.gz": "8d4fb7e6c68d591d4c3dfef9ec88bf0d",
        f"{FASHION_HOST}train-labels-idx1-ubyte.gz": "25c81989df183df01b3e8a0aad5dffbe",
        f"{FASHION_HOST}t10k-images-idx3-ubyte.gz": "bef4ecab320f06d8554ea6380940ec79",
        f"{FASHION_HOST}t10k-labels-idx1-ubyte.gz": "bb300cfdad3c16e7a12a480ee83cd310",
    }
    # Of the unpacked files, since Debian packs the same bytes differently.
    checksums = {
        "train-images-idx3-ubyte": "f4a8712d7a061bf5bd6d2ca38dc4d50a",
        "train-labels-idx1-ubyte": "9018921c3c673c538a1fc5bad174d6f9",
        "t10k-images-idx3-ubyte": "8181f5470baa50b63fa0f6fddb340f0a",
        "t10k-labels-idx1-ubyte": "15d484375f8d13e6eb1aabb0c3f46965",
    }


class Mnist(IdxImages):
    name, home = "mnist", "http://yann.lecun.com/exdb/mnist/"
    class_names = tuple("0123456789")
    named_tasks = (NamedTask("mnist_even", "MNIST even (100 labels)", (0, 2, 4, 6, 8), 100),)
    usual_folders = ("MNIST/raw", "MNIST", "")
    checksums = {
        "train-images-idx3-ubyte": "f68b3c2dcbeaaa9fbdd348bbdeb94873",
        "train-labels-idx1-ubyte": "d53e105ee54ea40749a09fcbcd1e9432",
        "t10k-images-idx3-ubyte": "9fb629c4189551a2d022fa330f9573f3",
        "t10k-labels-idx1-ubyte": "ec29112dd5afa0611ce80d1b7f02629c",
    }
    downloads = {f"{MNIST_HOST}{name}.gz": packed for name, packed in checksums.items()}


class Usps(Images):
    name, home, class_names = "usps", f"{LIBSVM}.html", tuple("0123456789")
    named_tasks = (NamedTask("usps", "USPS", (4, 5, 7, 8, 9)),)  # PUBench's first task
    files, suffixes, usual_folders = ("usps", "usps.t"), (".bz2", ""), ("USPS", "")
    shape, official_rows, backbone = (1, 16, 16), (7_291, 2_007), "mlp6"
    downloads = {
        f"{LIBSVM}/usps.bz2": "ec16c51db3855ca6c91edd34d0e9b197",
        f"{LIBSVM}/usps.t.bz2": "8ea070ee2aca1ac39742fdd1ef5ed118",
    }

    def read_official(self, split: str) -> tuple[Array, Array]:
        return libsvm.read(self.found_files[0 if split == "train" else 1], self.shape)


class Cifar(Images):
    """The last of its `files` holds the test rows."""

    home, suffixes, augmentations = f"{TORONTO}cifar.html", ("", ".bin"), OF_PHOTOGRAPHS
    shape, official_rows = (3, 32, 32), (50_000, 10_000)
    labels: ClassVar[cifar.Labels]

    def read_official(self, split: str) -> tuple[Array, Array]:
        batches = self.found_files[:-1] if split == "train" else self.found_files[-1:]
        return cifar.read(batches, self.labels)


class Cifar10(Cifar):
    name, backbone, labels = "cifar10", "cnn7", cifar.Labels("labels", width=1, classes=10)
    class_names = "airplane automobile bird cat deer dog frog horse ship truck".split()
    named_tasks = (
        NamedTask("cifar10_1", "CIFAR-10-1", (0, 1, 8, 9)),
        NamedTask("cifar10_2", "CIFAR-10-2", (2, 3, 4, 5, 6, 7)),
    )
    usual_folders = ("cifar-10-batches-py", "cifar-10-batches-bin", "CIFAR-10-dataset", "")
    downloads = {f"{TORONTO}cifar-10-python.tar.gz": "c58f30108f718f92721af3b95e74349a"}
    checksums = {
        "data_batch_1": "c99cafc152244af753f735de768cd75f",
        "data_batch_2": "d4bba439e000b95fd0a9bffe97cbabec",
        "data_batch_3": "54ebc095f3ab1f0389bbae665268c751",
        "data_batch_4": "634d18415352ddfa80567beed471001a",
        "data_batch_5": "482c414d41f54cd18b22e5b47cb7c3cb",
        "test_batch": "40351d587109b95175f43aff81a1287e",
    }
    files = tuple(checksums)


class Cifar100(Cifar):
    """Its classes are the 20 superclasses."""

    name, backbone, class_names = "cifar100", "cnn13", tuple(SUPERCLASSES)
    labels = cifar.Labels("coarse_labels", width=2, classes=20)
    named_tasks = (
        NamedTask("cifar100_1", "CIFAR-100-1", (18, 19)),
        NamedTask("cifar100_2", "CIFAR-100-2", (0, 1, 7, 8, 11, 12, 13, 14, 15, 16)),
    )
    usual_folders = ("cifar-100-python", "cifar-100-binary", "CIFAR-100-dataset", "")
    downloads = {f"{TORONTO}cifar-100-python.tar.gz": "eb9058c3a382ffc7106e4002c42a8d85"}
    checksums = {
        "train": "16019d7e3df5f24257cddd939b257f8d",
        "test": "f0ef6b0ae62326f3e7ffdfab6717acfc",
    }
    files = tuple(checksums)

    @classmethod
    def class_folders(cls) -> dict[str, int]:
        return {
            name: index
            for index, (superclass, fine) in enumerate(SUPERCLASSES.items())
            for name in (superclass, *fine.split())
        }


class Stl10(Images):
    name, home = "stl10", "https://cs.stanford.edu/~acoates/stl10/"
    class_names = "airplane bird car cat deer dog horse monkey ship truck".split()
    named_tasks = (
        NamedTask("stl10_1", "STL-10-1", (0, 2, 3, 8, 9)),
        NamedTask("stl10_2", "STL-10-2", (1, 4, 5, 6, 7)),
    )
    shape, official_rows = (3, 96, 96), (105_000, 8_000)
    backbone, augmentations, usual_folders = "cnn7_stl", OF_PHOTOGRAPHS, ("stl10_binary", "")
    downloads = {
        "http://ai.stanford.edu/~acoates/stl10/stl10_binary.tar.gz": (
            "91f7769df0f17e558f3565bffb0c7dfb"
        )
    }
    checksums = {
        "train_X.bin": "918c2871b30a85fa023e0c44e0bee87f",
        "train_y.bin": "5a34089d4802c674881badbb80307741",
        "test_X.bin": "7f263ba9f9e0b06b93213547f721ac82",
        "test_y.bin": "36f9794fa4beb8a2c72628de14fa638e",
        "unlabeled_X.bin": "5242ba1fed5e4be9e1e742405eb56ca4",
    }
    files = tuple(checksums)

    def read_official(self, split: str) -> tuple[Array, Array]:
        return stl.read(self.folder / f"{split}_X.bin", self.folder / f"{split}_y.bin")

    def unlabeled_rows(self) -> Any:
        last = self.found_files[-1]
        return None if folders.is_image(last) else stl.read_images(last)


class Alzheimer(Images):
    name, backbone = "alzheimer", "resnet50"
    home = "https://www.kaggle.com/datasets/tourist55/alzheimers-dataset-4-class-of-images"
    class_names = ("MildDemented", "ModerateDemented", "NonDemented", "VeryMildDemented")
    named_tasks: ClassVar[Sequence[NamedTask]] = (
        # LaGAM's 5,890 training images seem to count the 769 labeled ones twice.
        NamedTask("alzheimer", "Alzheimer", (0, 1, 3), labeled=769),
        NamedTask("alzheimer_moderate", "Alzheimer (moderate)", (1,)),
    )
    shape, official_rows, augmentations = (1, 208, 176), (5_121, 1_279), ("flip", "shift")
    files = ("train", "test")
    usual_folders = ("alzheimer", "Alzheimer_s Dataset", "Image-dataset", "")


class SmallAlzheimer(Alzheimer):
    name, backbone, side = "alzheimer_64", "fastcnn", 64
    named_tasks = (NamedTask("alzheimer_64", "Alzheimer (64×64)", (0, 1, 3), labeled=769),)
