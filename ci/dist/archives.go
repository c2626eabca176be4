package main

import (
	"archive/tar"
	"archive/zip"
	"compress/gzip"
	"errors"
	"io"
	"os"
)

// archiveFormat writes the file or directory at source to w.
type archiveFormat func(w io.Writer, source string) error

// createArchive writes the file or directory at source to a new file.
func createArchive(path, source string, format archiveFormat) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	err = format(file, source)
	return errors.Join(err, file.Close())
}

func writeZip(w io.Writer, dir string) error {
	archive := zip.NewWriter(w)
	err := archive.AddFS(os.DirFS(dir))
	return errors.Join(err, archive.Close())
}

func writeTar(w io.Writer, dir string) error {
	archive := tar.NewWriter(w)
	err := archive.AddFS(os.DirFS(dir))
	return errors.Join(err, archive.Close())
}

func writeTarGzip(w io.Writer, dir string) error {
	compressor := gzip.NewWriter(w)
	err := writeTar(compressor, dir)
	return errors.Join(err, compressor.Close())
}
