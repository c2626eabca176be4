package main

import (
	"archive/tar"
	"archive/zip"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

// packagePlugin writes an archive that unpacks into Helm's plugin folder.
func (r *release) packagePlugin(platform string) error {
	program, err := r.build("./plugin", "helm-kagenti", platform)
	if err != nil {
		return err
	}
	staged := program + ".staged"
	if err := testenv.Run(exec.Command(testenv.Path("ci", "stage-plugin.sh"), program, filepath.Join(staged, "kagenti"))).Err; err != nil {
		return err
	}
	name := "helm-kagenti-" + r.version + "-" + strings.ReplaceAll(platform, "/", "-")
	if strings.HasPrefix(platform, "windows/") {
		return writeFile(r.output(name+".zip"), func(w io.Writer) error {
			archive := zip.NewWriter(w)
			return errors.Join(archive.AddFS(os.DirFS(staged)), archive.Close())
		})
	}
	return writeFile(r.output(name+".tar.gz"), func(w io.Writer) error {
		compressed := gzip.NewWriter(w)
		return errors.Join(writeTar(compressed, staged), compressed.Close())
	})
}

func writeTar(w io.Writer, folder string) error {
	archive := tar.NewWriter(w)
	return errors.Join(archive.AddFS(os.DirFS(folder)), archive.Close())
}

func writeFile(path string, write func(io.Writer) error) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(write(file), file.Close())
}
